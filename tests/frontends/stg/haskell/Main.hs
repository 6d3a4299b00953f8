{-# LANGUAGE CApiFFI, MagicHash, UnboxedSums, UnboxedTuples, UnliftedFFITypes #-}

-- | Prints the same whichever code generator has compiled it.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Array.IO
import Data.IORef
import Data.List (sort)
import Foreign hiding (newArray, void)
import Foreign.C
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..))
import Primops
import Shapes
import System.Environment
import System.Mem

foreign import ccall unsafe "ldexp" ldexp :: Double -> CInt -> Double
foreign import ccall safe "usleep" usleep :: CUInt -> IO CInt
foreign import ccall safe "qsort" qsort :: Ptr CInt -> CSize -> CSize -> FunPtr (Ptr CInt -> Ptr CInt -> IO CInt) -> IO ()
foreign import ccall "wrapper" comparison :: (Ptr CInt -> Ptr CInt -> IO CInt) -> IO (FunPtr (Ptr CInt -> Ptr CInt -> IO CInt))
foreign import ccall "dynamic" through :: FunPtr (Double -> Double) -> Double -> Double
foreign import ccall "&cbrt" cubeRoot :: FunPtr (Double -> Double)
foreign import capi "limits.h value INT_MAX" intMax :: CInt
foreign import ccall unsafe "snprintf" format :: MutableByteArray# RealWorld -> Int -> Addr# -> Int -> Int -> Int -> Int -> Int -> Double -> IO CInt

shapes :: IO ()
shapes = do
  print (sort [M9, M8 2 1, M0, M7, M6 3, M1 4, M8 1 2, M5], [minBound .. maxBound :: Colour], succ Violet)
  mapM_ (putStrLn . describe) [pack 300, pack (-7), static]
  print (convert Same 'x', sum [callWide (wide 1# [n, 3] 0.5## 4.0# 5) n | n <- [1 .. 3000]])
  print [case choose n of (# i | | #) -> show (I# i); (# | l | #) -> show l; (# | | d #) -> show (D# d) | n <- [3 .. 5]]
  print (sum (zipWith3 curried [1 .. 2000] [5 ..] [9 ..]), sum (map ($ 1) (map (curried 10) [1 .. 99])))
  print (sum [crowded (\x -> length (show (x * n))) [n .. n + 9] | n <- [1 .. 60]])
  forM_ [1 .. 3] $ \n -> print (lookUp n) >> performMajorGC
  print (foldr (+) 0 [1 .. 20000 :: Integer], let (as, bs) = span (< 3000) [1 .. 6000 :: Int] in (length as, sum bs))

mutation :: IO ()
mutation = do
  cell <- newIORef []
  array <- newArray (0, 999) [] :: IO (IOArray Int [Int])
  forM_ [1 .. 3000] $ \n -> do
    modifyIORef cell (n :)
    readArray array (n * 7 `mod` 1000) >>= writeArray array (n * 13 `mod` 1000) . (n :) . take 3
    when (n `mod` 700 == 0) performMinorGC
  print . sum =<< readIORef cell
  print . sum . concat =<< getElems array

threads :: IO ()
threads = do
  total <- newTVarIO (0 :: Int)
  done <- forM [1 .. 4] $ \n -> do
    finished <- newEmptyMVar
    _ <- forkIO $ do
      forM_ [1 .. 200] $ \k -> atomically (readTVar total >>= \t -> writeTVar total $! t + lookUp (n * k))
      _ <- usleep 1000
      putMVar finished ()
    pure finished
  mapM_ takeMVar done
  readTVarIO total >>= print
  (started, stopped) <- (,) <$> newEmptyMVar <*> newEmptyMVar
  victim <- forkIO $ (putMVar started () >> forever (threadDelay 1000)) `catch` \e -> putMVar stopped (show (e :: AsyncException))
  takeMVar started >> killThread victim >> takeMVar stopped >>= putStrLn
  try (evaluate (lookUp 1 `div` (lookUp 0 - 3))) >>= print . either (\e -> show (e :: ArithException)) show

foreignCalls :: IO ()
foreignCalls = do
  print (ldexp 1.5 4, through cubeRoot 8, intMax)
  order <- comparison $ \a b -> performMinorGC >> (-) <$> peek a <*> peek b
  withArrayLen [5, 3, 9, 1, 7] $ \n p -> qsort p (fromIntegral n) 4 order >> peekArray n p >>= print
  join . IO $ \s -> case newPinnedByteArray# 64# s of
    (# s, buffer #) ->
      (# s, do
          _ <- format buffer 64 "%ld %ld %ld %ld %ld %.2f"# 1 2 3 4 5 6.5
          peekCString (Ptr (byteArrayContents# (unsafeCoerce# buffer))) >>= putStrLn
          IO (\s -> (# touch# buffer s, () #))
      #)

main :: IO ()
main = getArgs >>= \arguments ->
  if null arguments then sequence_ [primops, shapes, mutation, threads, foreignCalls] else print asDefined
