{-# LANGUAGE BangPatterns #-}
import GHC.Exts (noinline)

range :: Int -> Int -> [Int]
range first end = if first < end then first : range (first + 1) end else []

-- It is called through noinline, or GHC would make a copy for (+) that needs no thunks.
foldRight :: (a -> b -> b) -> b -> [a] -> b
foldRight _ final [] = final
foldRight f final (x : more) = f x (foldRight f final more)

again :: Int -> Int -> Int
again 0 !total = total
again times total = again (times - 1) (total + noinline foldRight (+) 0 (range times (times + 1000000)))

main :: IO ()
main = print (again 20 0)
