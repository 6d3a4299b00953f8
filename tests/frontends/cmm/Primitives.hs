{-# LANGUAGE GHCForeignImportPrim, MagicHash, UnboxedTuples, UnliftedFFITypes #-}
import GHC.Exts
import Unsafe.Coerce

foreign import prim "operators" operators :: Int# -> Int# -> (# Int#, Int# #)
foreign import prim "conditions" conditions :: Int# -> Int# -> (# Int#, Int# #)
foreign import prim "floats" floats :: Double# -> Float# -> Int# -> (# Double#, Float#, Int# #)
foreign import prim "statics" statics :: Int# -> (# Int#, Int# #)
foreign import prim "rotate" rotate
  :: Int# -> Int# -> Int# -> Int# -> Int# -> Int# -> Int# -> Int# -> Int#
  -> (# Int#, Int#, Int#, Int#, Int#, Int#, Int#, Int# #)
foreign import prim "fibonacci" fibonacci :: Int# -> Int#
foreign import prim "countdown" countdown :: Int# -> Any -> (# Any #)
foreign import prim "frames" frames :: Any -> Any -> Int#
foreign import prim "delay" delay :: Int# -> (# Any #)
foreign import prim "shape" shape :: Any -> Int# -> Int#

pair :: (Int# -> Int# -> (# Int#, Int# #)) -> Int -> Int -> (Int, Int)
pair f (I# x) (I# y) = case f x y of (# a, b #) -> (I# a, I# b)

main :: IO ()
main = do
  print [pair operators x y | x <- [0, 5, -77, 0x123456789ab], y <- [3, -9, maxBound]]
  print [pair conditions x y | x <- [0 .. 9], y <- [2, 4, 6, 9]]
  print [case floats x 1.5# 4# of (# a, b, c #) -> (D# a, F# b, I# c) | D# x <- [1.25, -3.5]]
  print [pair (\step _ -> statics step) n 0 | n <- [1, 10]]
  case rotate 3# 1# 2# 3# 4# 5# 6# 7# 8# of
    (# a, b, c, d, e, f, g, h #) -> print [I# a, I# b, I# c, I# d, I# e, I# f, I# g, I# h]
  print (I# (fibonacci 20#))
  case countdown 200000# (unsafeCoerce [5 :: Int]) of (# xs #) -> print (sum (unsafeCoerce xs :: [Int]))
  print (I# (frames (unsafeCoerce (sum [1 .. 100000 :: Int])) (unsafeCoerce (length [1 .. 100000 :: Int]))))
  print (sum [case delay n of (# x #) -> unsafeCoerce x :: Int | I# n <- [-50000 .. 50000]])
  print (I# (shape (unsafeCoerce "text") 100#))
