{-# LANGUAGE BangPatterns #-}

isSafe :: Int -> Int -> [Int] -> Bool
isSafe !_ !_ [] = True
isSafe column distance (other : others) =
  apart /= 0 && apart /= distance && negate apart /= distance && isSafe column (distance + 1) others
  where apart = column - other

place :: Int -> Int -> [Int] -> [[Int]] -> [[Int]]
place size column board boards
  | column > size = extend size boards
  | isSafe column 1 board = (column : board) : place size (column + 1) board boards
  | otherwise = place size (column + 1) board boards

extend :: Int -> [[Int]] -> [[Int]]
extend !_ [] = []
extend size (board : others) = place size 1 board others

solutions :: Int -> Int -> [[Int]]
solutions !_ 0 = [[]]
solutions size rows = extend size (solutions size (rows - 1))

main :: IO ()
main = print (length (solutions 12 12))
