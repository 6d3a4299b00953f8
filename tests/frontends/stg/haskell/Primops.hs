{-# LANGUAGE MagicHash, UnboxedTuples #-}

-- | Each kind of inline primop, on awkward values that GHC cannot fold.
module Primops (primops, asDefined) where

import Control.Monad (forM_)
import GHC.Exts
import GHC.IO (IO (..))

ints :: [Int]
ints = [0, 1, -1, 7, -13, 255, -32769, 0x123456789abcdef, maxBound, minBound + 1]
{-# NOINLINE ints #-}

doubles :: [Double]
doubles = [0, -0, 0.5, -2.75, 1e18, 1 / 0, 0 / 0]
{-# NOINLINE doubles #-}

w :: Word# -> Int
w x = I# (word2Int# x)

unary :: Int -> [Int]
unary (I# x) =
  [I# (negateInt# x), I# (notI# x), I# (narrow8Int# x), I# (narrow16Int# x), I# (narrow32Int# x)]
    ++ [w (narrow8Word# u), w (narrow16Word# u), w (narrow32Word# u), w (popCnt8# u), w (popCnt32# u), w (popCnt# u)]
    ++ [w (clz8# u), w (clz16# u), w (clz# u), w (ctz8# u), w (ctz32# u), w (ctz64# u), w (byteSwap# u)]
    ++ [w (narrow16Word# (byteSwap16# u)), w (narrow32Word# (byteSwap32# u)), w (bitReverse# u)]
    ++ [w (narrow8Word# (bitReverse8# u)), I# (double2Int# (int2Double# x /## 4.0##))]
    ++ [I# (double2Int# (word2Double# u /## 4096.0##)), I# (float2Int# (divideFloat# (word2Float# u) 4096.0#))]
  where
    u = int2Word# x

binary :: Int -> Int -> [Int]
binary (I# x) (I# y) =
  [I# (x +# y), I# (x -# y), I# (x *# y), I# (x <# y), I# (x >=# y), I# (ltWord# u v), I# (geWord# u v)]
    ++ [I# (uncheckedIShiftL# x n), I# (uncheckedIShiftRA# x n), I# (uncheckedIShiftRL# x n), w (pdep# u v), w (pext# u v)]
    ++ [w (narrow16Word# (pdep16# u v)), I# (mulIntMayOflo# x y /=# 0#)]
    ++ two (addIntC# x y) ++ two (subIntC# x y) ++ carried (addWordC# u v) ++ carried (subWordC# u v)
    ++ words (plusWord2# u v) ++ words (timesWord2# u v)
    ++ (case timesInt2# x y of (# c, h, l #) -> [I# c, I# h, I# l])
    ++ [I# (extendInt8# (timesInt8# a b)), I# (ltInt8# a b), w (extendWord16# (subWord16# c d)), I# (gtWord16# c d)]
    ++ concat [two (quotRemInt# x y) ++ words (quotRemWord# u v) | I# y /= 0]
    ++ [I# (extendInt8# (remInt8# a b)) | I# (extendInt8# b) > 0]
  where
    (# u, v, n #) = (# int2Word# x, int2Word# y, andI# y 63# #)
    (# a, b, c, d #) = (# narrowInt8# x, narrowInt8# y, narrowWord16# u, narrowWord16# v #)
    two (# p, q #) = [I# p, I# q]
    carried (# p, q #) = [w p, I# q]
    words (# p, q #) = [w p, w q]

floating :: Double -> Double -> ([Double], [Float], [Int])
floating (D# x) (D# y) =
  ( [D# (x +## y), D# (x /## y), D# (negateDouble# x), D# (fabsDouble# x), D# (sqrtDouble# x), D# (x **## y), D# (log1pDouble# x)],
    [F# (timesFloat# f g), F# (negateFloat# f), F# (sinFloat# f), F# (powerFloat# f g)],
    [I# (x <## y), I# (x >=## y), I# (x /=## y), I# (x ==## y), I# (leFloat# f g), I# (gtFloat# f g)]
  )
  where
    (# f, g #) = (# double2Float# x, double2Float# y #)

bytes :: Int -> IO [Int]
bytes (I# x) = IO $ \s -> case newPinnedByteArray# 64# s of
  (# s, m #) -> case setByteArray# m 0# 64# 0xA5# s of
    s -> case writeWord8ArrayAsInt# m 3# x (writeInt16Array# m 9# x (writeDoubleArray# m 3# (int2Double# x) s)) of
      s -> case fetchNandIntArray# m 4# x (copyMutableByteArray# m 1# m 36# 13# s) of
        (# s, old #) -> case casIntArray# m 7# (word2Int# 0xA5A5A5A5A5A5A5A5##) x s of
          (# s, seen #) -> case unsafeFreezeByteArray# m s of
            (# s, a #) -> case readInt32OffAddr# (byteArrayContents# a) 1# s of
              (# s, half #) ->
                (# touch# a s,
                   [I# old, I# seen, I# half, I# (sizeofByteArray# a), signum (I# (compareByteArrays# a 0# a 8# 8#))]
                     ++ concat [[I# (indexIntArray# a i), I# (indexInt8Array# a i), w (indexWord8ArrayAsWord32# a i)] | I# i <- [0 .. 7]]
                #)

-- | GHC 9.0.2's own code gets these two wrong, so they are checked against their definitions.
asDefined :: Bool
asDefined = and [extracts x y && (y == 0 || divides x y) | x <- map fromIntegral ints, y <- map fromIntegral ints]
  where
    extracts (W# x) (W# y) = W# (pext8# x y) == W# (pext# x (narrow8Word# y))
    divides (W# x) (W# y) = case quotRemWord2# (remWord# x y) x y of
      (# q, r #) -> (big q, big r) == (big (remWord# x y) * 2 ^ 64 + big x) `quotRem` big y
    big x = toInteger (W# x)

primops :: IO ()
primops = do
  mapM_ (print . unary) ints
  forM_ ints $ \x -> mapM_ (print . binary x) ints
  forM_ doubles $ \x -> mapM_ (print . floating x) doubles
  forM_ ints $ \x -> bytes x >>= print
