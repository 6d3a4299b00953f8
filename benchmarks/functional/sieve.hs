{-# LANGUAGE BangPatterns #-}

from :: Int -> [Int]
from !n = n : from (n + 1)

without :: Int -> [Int] -> [Int]
without !_ [] = []
without prime (x : more)
  | x `rem` prime == 0 = without prime more
  | otherwise = x : without prime more

sieve :: [Int] -> [Int]
sieve [] = []
sieve (x : more) = x : sieve (without x more)

main :: IO ()
main = print (sum (take 8000 (sieve (from 2))))
