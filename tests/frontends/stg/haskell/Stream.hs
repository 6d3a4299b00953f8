-- | Each list is a top-level value that is far larger than the heap, so it must be collected as it is read.
module Main (main) where

first, second :: [Int]
first = [1 .. 5000000]
second = iterate (+ 2) 1
{-# NOINLINE first #-}
{-# NOINLINE second #-}

count :: Int -> [Int] -> Int
count n (x : xs) | x <= 10000000 = x `seq` (count $! n + 1) xs
count n _ = n
{-# NOINLINE count #-}

main :: IO ()
main = print (count 0 first) >> print (count 0 second) >> putStrLn "done"
