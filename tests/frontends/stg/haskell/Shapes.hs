{-# LANGUAGE BangPatterns, GADTs, MagicHash, UnboxedSums, UnboxedTuples #-}

-- | Closures, constructors and calls of every shape, kept from the simplifier.
module Shapes where

import GHC.Exts

data Many = M0 | M1 Int | M2 | M3 | M4 | M5 | M6 Int | M7 | M8 Int Int | M9 deriving (Eq, Ord, Show)

data Colour = Red | Orange | Yellow | Green | Blue | Indigo | Violet | Black | White deriving (Bounded, Enum, Show)

data Packed = Packed Int8# [Int] Float# Word16# Double# Int Float#

data Same a b where Same :: Same a a

describe :: Packed -> String
describe (Packed a b c d e f g) = show (I# (extendInt8# a), b, F# c, W# (extendWord16# d), D# e, f, F# g)
{-# NOINLINE describe #-}

pack :: Int -> Packed
pack n@(I# i) = Packed (narrowInt8# i) [n ..  n + 2] (int2Float# i) (narrowWord16# (int2Word# i)) (int2Double# i) n 1.5#
{-# NOINLINE pack #-}

static :: Packed
static = Packed (narrowInt8# 3#) [] 2.5# (narrowWord16# 4##) 0.25## 7 8.0#

convert :: Same a b -> a -> b
convert Same x = x
{-# NOINLINE convert #-}

-- More arguments, and more results, than there are registers.
wide :: Int# -> [Int] -> Double# -> Float# -> Int -> Int -> Int -> Int# -> Int -> Float# -> [Int] -> (# Int#, Int, Int, Int, Int, Int, [Int], Double#, Int# #)
wide a b c d e f g h i j k = (# a +# h, e + 1, f + 2, g + 3, i + 4, sum b, k ++ b, c +## float2Double# (plusFloat# d j), h #)
{-# NOINLINE wide #-}

callWide :: (Int -> Int -> Int# -> Int -> Float# -> [Int] -> (# Int#, Int, Int, Int, Int, Int, [Int], Double#, Int# #)) -> Int -> Double
callWide f n = case f n 6 7# 8 9.5# [n] of
  (# a, b, c, d, e, f, g, h, i #) -> fromIntegral (I# a + b + c + d + e + f + sum g + I# i) + D# h
{-# NOINLINE callWide #-}

choose :: Int -> (# Int# | [Int] | Double# #)
choose n@(I# i) = case n `mod` 3 of 0 -> (# i | | #); 1 -> (# | [n] | #); _ -> (# | | int2Double# i #)
{-# NOINLINE choose #-}

curried :: Int -> Int -> Int -> Int
curried a = let !t = length (show a) in \b -> let !u = length (show (b + t)) in \c -> t + u + c
{-# NOINLINE curried #-}

-- Seventy values are live across each call, which takes a large bitmap.
crowded :: (Int -> Int) -> [Int] -> Int
crowded f [a0, a1, a2, a3, a4, a5, a6, a7, a8, a9] =
  let ten x = (# f x, f (x + 1), f (x + 2), f (x + 3), f (x + 4), f (x + 5), f (x + 6) #)
      {-# INLINE ten #-}
      with x k = case ten x of (# !p, !q, !r, !s, !t, !u, !v #) -> k (\z -> ((((((z * 3 + p) * 3 + q) * 3 + r) * 3 + s) * 3 + t) * 3 + u) * 3 + v)
      {-# INLINE with #-}
   in with a0 $ \b0 -> with a1 $ \b1 -> with a2 $ \b2 -> with a3 $ \b3 -> with a4 $ \b4 -> with a5 $ \b5 -> with a6 $ \b6 ->
        with a7 $ \b7 -> with a8 $ \b8 -> with a9 $ \b9 -> (b0 . b1 . b2 . b3 . b4 . b5 . b6 . b7 . b8 . b9) (f 0)
crowded _ _ = 0
{-# NOINLINE crowded #-}

table :: [Int]
table = map (* 3) [1 .. 500]
{-# NOINLINE table #-}

lookUp :: Int -> Int
lookUp n = table !! (n `mod` 500)
{-# NOINLINE lookUp #-}
