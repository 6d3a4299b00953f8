{-# LANGUAGE BangPatterns #-}
import Control.Exception (evaluate)

data Tree = Leaf | Node !Int !Tree !Tree

build :: Int -> Int -> Tree
build seed 0 = Node seed Leaf Leaf
build seed depth = Node seed (build seed (depth - 1)) (build (seed + 1) (depth - 1))

count :: Tree -> Int
count Leaf = 0
count (Node seed left right) = count left + count right + seed

churn :: Int -> Int -> Int -> Int
churn 0 !_ !total = total
churn times depth total = churn (times - 1) depth (total + count (build times depth))

main :: IO ()
main = do
  lasting <- evaluate (build 0 20)
  mapM_ (\depth -> print (churn (2 ^ (22 - depth)) depth 0)) [4, 8 .. 20]
  print (count lasting)
