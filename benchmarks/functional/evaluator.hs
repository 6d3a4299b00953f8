{-# LANGUAGE BangPatterns #-}

data Term = Constant !Int | Variable !Int | Lambda Term | Apply Term Term | Add Term Term | IfLess Term Term Term Term
data Value = Number !Int | Function (Value -> Value)

lookUp :: Int -> [Value] -> Value
lookUp !_ [] = error "unbound"
lookUp 0 (value : _) = value
lookUp n (_ : outer) = lookUp (n - 1) outer

number :: Value -> Int
number (Number n) = n
number _ = error "not a number"

translate :: Term -> [Value] -> Value
translate (Constant n) = let value = Number n in \_ -> value
translate (Variable n) = \scope -> lookUp n scope
translate (Lambda body) = let !inner = translate body in \scope -> Function (\value -> inner (value : scope))
translate (Apply function argument) =
  let !first = translate function; !second = translate argument
   in \scope -> case first scope of
        Function call -> call $! second scope
        Number _ -> error "not a function"
translate (Add left right) =
  let !first = translate left; !second = translate right
   in \scope -> Number (number (first scope) + number (second scope))
translate (IfLess left right yes no) =
  let !first = translate left; !second = translate right; !third = translate yes; !fourth = translate no
   in \scope -> if number (first scope) < number (second scope) then third scope else fourth scope

recur :: Int -> Term
recur step = Apply (Apply (Variable 1) (Variable 1)) (Add (Variable 0) (Constant step))

fibonacci :: Int -> Term
fibonacci argument = Apply (Apply outer outer) (Constant argument)
  where outer = Lambda (Lambda (IfLess (Variable 0) (Constant 2) (Variable 0) (Add (recur (-1)) (recur (-2)))))

main :: IO ()
main = print (number (translate (fibonacci 35) []))
