{-# LANGUAGE BangPatterns #-}

range :: Int -> Int -> [Int]
range first end = if first < end then first : range (first + 1) end else []

total :: Int -> [Int] -> Int
total !done [] = done
total done (x : more) = total (done + x) more

main :: IO ()
main = print (total 0 (range 0 100000000))
