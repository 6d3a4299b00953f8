{-# LANGUAGE LambdaCase #-}

-- | Take the place of GHC 9.0's code generator: write each module's STG as JSON, for Lowtide to compile.
--
-- All that GHC's assembly then holds is the path of that file, which the stand-in for its assembler looks for.
-- Variables and types are tables by key, and expressions a list in which each follows its parts, so that the
-- JSON is flat however deep the program is. @from_ghc.py@ reads it.
module LowtidePlugin (plugin) where

import Control.Monad (foldM, forM, unless)
import Data.ByteString.Builder (Builder, char7, charUtf8, hPutBuilder, string7)
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef
import Data.List (intersperse)
import qualified Data.Map as Map
import GHC.Builtin.PrimOps
import GHC.Builtin.Types.Prim
import GHC.Cmm (CmmGroup)
import GHC.Cmm.CLabel (mkStringLitLabel)
import GHC.Cmm.Utils (mkByteStringCLit)
import GHC.Core.Multiplicity (scaledThing)
import qualified GHC.Data.Stream as Stream
import GHC.Driver.Hooks
import GHC.Driver.Ways (Way (..))
import GHC.Float (float2Double)
import GHC.Plugins hiding (AltCon (..), Type, text, (<>))
import qualified GHC.Plugins as Core
import GHC.Runtime.Heap.Layout (ArgDescr (ArgUnknown))
import GHC.Stg.Syntax
import GHC.StgToCmm.Closure
import GHC.StgToCmm.Types
import GHC.SysTools.FileCleanup (TempFileLifetime (TFL_CurrentModule), newTempName)
import GHC.Types.ForeignCall
import GHC.Types.RepType (typePrimRep, unwrapType)
import GHC.Utils.Panic (GhcException (UsageError), throwGhcExceptionIO)
import System.IO
import Text.Printf (printf)

-- | Its one option is a stamp of Lowtide's sources, so that a module is compiled again when they change.
plugin :: Plugin
plugin = defaultPlugin {dynflagsPlugin = \options -> pure . unlisted options . hooked}
  where
    hooked flags = flags {hooks = (hooks flags) {stgToCmmHook = Just hook}}
    -- An interface depends on the package of each plugin that was loaded, which plain GHC could not then find.
    -- The check for recompilation still looks this module up among the dependencies, so its name leads to base.
    unlisted options flags =
      flags
        { pluginModNames = filter (/= name) (pluginModNames flags),
          cachedPlugins = filter ((/= name) . moduleName . mi_module . lpModule) (cachedPlugins flags),
          staticPlugins = StaticPlugin (PluginWithArgs defaultPlugin {pluginRecompile = flagRecompile} options) : staticPlugins flags,
          unitState = (unitState flags) {moduleNameProvidersMap = inBase (moduleNameProvidersMap (unitState flags))}
        }
    inBase providers = Map.alter (const (Map.lookup (mkModuleName "Prelude") providers)) name providers
    name = mkModuleName "LowtidePlugin"
    hook flags this types _ bindings _ = do
      Stream.yield =<< Stream.liftIO (export flags this types bindings)
      pure (if gopt Opt_OmitInterfacePragmas flags then emptyNameEnv else lambdaForms bindings)

-- | What the interface file tells other modules. It also says that everything may reach a CAF, which is safe.
lambdaForms :: [CgStgTopBinding] -> ModuleLFInfos
lambdaForms bindings = mkNameEnv [(idName x, form x made) | StgTopLifted group <- bindings, (x, made) <- pairs group]
  where
    form :: Id -> CgStgRhs -> LambdaFormInfo
    form _ (StgRhsCon _ con _) = mkConLFInfo con
    form x (StgRhsClosure _ _ update [] _) = mkLFThunk (idType x) TopLevel [] update
    form _ (StgRhsClosure _ _ _ parameters _) = mkLFReEntrant TopLevel [] parameters ArgUnknown

pairs :: CgStgBinding -> [(Id, CgStgRhs)]
pairs (StgNonRec x made) = [(x, made)]
pairs (StgRec group) = group

data Export = Export
  { dynFlags :: DynFlags,
    topLevel :: IdSet,
    scope :: IdEnv String, -- the key of each local variable
    variableTable, typeTable :: IORef (Map.Map String Json),
    expressionList :: IORef (Int, [Json])
  }

export :: DynFlags -> Module -> [TyCon] -> [CgStgTopBinding] -> IO CmmGroup
export flags this types bindings = do
  mapM_ (throwGhcExceptionIO . UsageError . (++ " is not supported by Lowtide")) (unsupported flags)
  out <- Export flags (mkVarSet (concatMap binders bindings)) emptyVarEnv <$> newIORef mempty <*> newIORef mempty <*> newIORef (0, [])
  own <- mapM (dataType out) types
  made <- concat <$> mapM (topBinding out) bindings
  [variables, allTypes] <- mapM (fmap (object . Map.toList) . readIORef) [variableTable out, typeTable out]
  expressions <- reverse . snd <$> readIORef (expressionList out)
  path <- newTempName flags TFL_CurrentModule "json"
  withBinaryFile path WriteMode $ \file ->
    hPutBuilder file . object $
      [ ("format", number (1 :: Int)),
        ("module", text (moduleNameString (moduleName this))),
        ("static", bool (not (WayDyn `elem` ways flags || positionIndependent flags))),
        ("types", allTypes),
        ("own_types", list own),
        ("variables", variables),
        ("expressions", list expressions),
        ("bindings", list made)
      ]
  let marker = printf "lowtide-stg:%d:" (fromEnum (optLevel flags > 0)) ++ concatMap (printf "%06x") path
  pure [snd (mkByteStringCLit (mkStringLitLabel (getUnique this)) (Bytes.pack marker))]
  where
    binders (StgTopLifted group) = map fst (pairs group)
    binders (StgTopStringLit x _) = [x]

-- | These may also come from a pragma, where the command cannot see them.
unsupported :: DynFlags -> [String]
unsupported flags =
  ["-fllvm" | hscTarget flags /= HscAsm]
    ++ ["-prof" | WayProf `elem` ways flags]
    ++ [name | (flag, name) <- [(Opt_Hpc, "-fhpc"), (Opt_Ticky, "-ticky")], gopt flag flags]
    ++ ["-fno-omit-yields" | not (gopt Opt_OmitYields flags)]

-- The tables.

intern :: IORef (Map.Map String Json) -> String -> IO Json -> IO Json
intern table key describe = do
  known <- Map.member key <$> readIORef table
  unless known (describe >>= modifyIORef' table . Map.insert key)
  pure (text key)

symbol :: NamedThing a => Export -> a -> Json
symbol out = text . showSDoc (dynFlags out) . pprCode CStyle . ppr . getName

shape :: Core.Type -> Json
shape = list . map (text . name) . typePrimRep
  where
    name = \case
      LiftedRep -> "ptr"
      UnliftedRep -> "ref"
      FloatRep -> "float"
      DoubleRep -> "double"
      VecRep {} -> "vector"
      Int8Rep -> "int8"
      Word8Rep -> "int8"
      Int16Rep -> "int16"
      Word16Rep -> "int16"
      Int32Rep -> "int32"
      Word32Rep -> "int32"
      _ -> "int"

dataType :: Export -> TyCon -> IO Json
dataType out tycon =
  intern (typeTable out) (show (getUnique tycon)) . pure $
    list [text (getOccString tycon), symbol out tycon, list (map describe (tyConDataCons tycon))]
  where
    describe con = list [text (fullName (getName con)), symbol out con, list (map (shape . scaledThing) (dataConRepArgTys con))]
    fullName name = let home = nameModule name in
      concat [unitString (moduleUnit home), ":", moduleNameString (moduleName home), ".", getOccString name]

constructor :: Export -> DataCon -> IO Json
constructor out con = (\key -> list [key, number (dataConTagZ con)]) <$> dataType out (dataConTyCon con)

-- | Give each of some binders a key of its own. GHC may use one unique in many places, even one within another.
bind :: Export -> [Id] -> IO Export
bind = foldM $ \out x -> do
  key <- ('#' :) . show . Map.size <$> readIORef (variableTable out)
  let inside = out {scope = extendVarEnv (scope out) x key}
  inside <$ variable inside x

variable :: Export -> Id -> IO Json
variable out x = intern (variableTable out) key $ do
  imported <- if isExternal && not isOwn then (: []) <$> known else pure []
  pure . object $
    [("name", text (getOccString x)), ("shape", shape (idType x)), ("function", bool mayBeFunction)]
      ++ concat [[("symbol", symbol out x), ("exported", bool (isOwn && isExternal))] | isOwn || isExternal]
      ++ map ((,) "import") imported
  where
    key = lookupWithDefaultVarEnv (scope out) (show (getUnique x)) x
    (isOwn, isExternal) = (x `elemVarSet` topLevel out, isExternalName (idName x))
    mayBeFunction = case mkLFArgument x of LFUnknown answer -> answer; _ -> False
    known = object . (("cafs", bool (mayHaveCafRefs (idCafInfo x))) :) <$> case mkLFImported x of
      LFReEntrant _ arity _ _ -> pure [("arity", number arity)]
      LFCon con -> (\which -> [("constructor", which)]) <$> constructor out con
      _ -> pure []

-- The program.

topBinding :: Export -> CgStgTopBinding -> IO [Json]
topBinding out (StgTopLifted group) = mapM (binding out out) (pairs group)
topBinding out (StgTopStringLit x bytes) = (\key -> [list [key, list [text "bytes", text (Bytes.unpack bytes)]]]) <$> variable out x

-- | The variable is in the first scope, and what it is bound to in the second.
binding :: Export -> Export -> (Id, CgStgRhs) -> IO Json
binding named out (x, made) = fmap list . sequence $ [variable named x, rhs made]
  where
    rhs :: CgStgRhs -> IO Json
    rhs (StgRhsCon _ con arguments) = node "construct" [constructor out con, each (atom out) arguments]
    rhs (StgRhsClosure _ _ update parameters body) = do
      inside <- bind out parameters
      node "lambda" [each (variable inside) parameters, expression inside body, pure (bool (isUpdatable update))]

atom :: Export -> StgArg -> IO Json
atom out (StgVarArg x) = variable out x
atom _ (StgLitArg value) = pure (literal value)

literal :: Literal -> Json
literal = list . \case
  LitNumber _ value -> [text "int", number value]
  LitChar value -> [text "int", number (fromEnum value)]
  LitNullAddr -> [text "int", number (0 :: Int)]
  LitFloat value -> [text "float", number (float2Double (fromRational value))]
  LitDouble value -> [text "double", number (fromRational value :: Double)]
  LitString bytes -> [text "bytes", text (Bytes.unpack bytes)]
  LitLabel name _ _ -> [text "label", text (unpackFS name)]
  LitRubbish -> panic "a rubbish literal is left in STG"

-- | Gives its place in the list.
expression :: Export -> CgStgExpr -> IO Json
expression out = \case
  StgTick _ body -> expression out body
  StgApp function arguments -> add "apply" [variable out function, atoms arguments]
  StgLit value -> add "values" [atoms [StgLitArg value]]
  StgConApp con arguments _
    | isUnboxedTupleCon con -> add "values" [atoms arguments]
    | otherwise -> add "construct" [constructor out con, atoms arguments]
  StgOpApp (StgPrimOp TagToEnumOp) arguments result -> add "enumeration" [dataType out (tyConAppTyCon result), atoms arguments]
  StgOpApp (StgPrimOp op) arguments _
    | primOpOutOfLine op -> add "cmm" [pure (text ("stg_" ++ zString (zEncodeFS (occNameFS (primOpOcc op))))), atoms arguments]
    | otherwise -> add "primop" [pure (text (occNameString (primOpOcc op))), atoms arguments]
  StgOpApp (StgPrimCallOp (PrimCall label _)) arguments _ -> add "cmm" [pure (text (unpackFS label)), atoms arguments]
  StgOpApp (StgFCallOp (CCall (CCallSpec target _ safety)) signature) arguments result ->
    add "foreign" $ atoms arguments : map pure [callee target, list (payloads signature), shape result, text (showSDocUnsafe (ppr safety))]
  StgLet _ group body -> local "let" group body
  StgLetNoEscape _ group body -> local "join" group body
  StgCase scrutinee x _ alternatives -> do
    inside <- bind out [x]
    add "case" [expression out scrutinee, variable inside x, each (alternative inside) alternatives]
  StgLam {} -> panic "a lambda is left in STG"
  where
    atoms = each (atom out)
    add kind parts = do
      made <- node kind parts
      atomicModifyIORef' (expressionList out) $ \(count, earlier) -> ((count + 1, made : earlier), number count)
    local :: String -> CgStgBinding -> CgStgExpr -> IO Json
    local kind group body = do
      inside <- bind out (map fst (pairs group))
      let within = case group of StgRec _ -> inside; StgNonRec {} -> out
      add kind [each (binding inside within) (pairs group), expression inside body]
    callee (StaticTarget _ name _ _) = text (unpackFS name)
    callee DynamicTarget = string7 "null"
    alternative outside (match, fields, body) = do
      inside <- bind outside fields
      list <$> sequence [matched match, each (variable inside) fields, expression inside body]
    matched = \case
      Core.DataAlt con | isUnboxedTupleCon con -> node "tuple" []
      Core.DataAlt con -> node "constructor" [constructor out con]
      Core.LitAlt value -> pure (literal value)
      Core.DEFAULT -> node "default" []

-- | For each argument of a C function, the kind of array whose elements it wants the address of.
payloads :: Core.Type -> [Json]
payloads = map (text . kind . tyConAppTyCon_maybe . unwrapType . scaledThing) . fst . splitFunTys . dropForAlls
  where
    kind tycon
      | among [byteArrayPrimTyCon, mutableByteArrayPrimTyCon] = "bytes"
      | among [smallArrayPrimTyCon, smallMutableArrayPrimTyCon] = "small"
      | among [arrayPrimTyCon, mutableArrayPrimTyCon, arrayArrayPrimTyCon, mutableArrayArrayPrimTyCon] = "array"
      | otherwise = ""
      where
        among = elem tycon . map Just

-- JSON.

type Json = Builder

node :: String -> [IO Json] -> IO Json
node kind parts = list . (text kind :) <$> sequence parts

each :: (a -> IO Json) -> [a] -> IO Json
each describe things = list <$> forM things describe

number :: Show a => a -> Json
number = string7 . show

bool :: Bool -> Json
bool answer = string7 (if answer then "true" else "false")

text :: String -> Json
text string = char7 '"' <> foldMap escape string <> char7 '"'
  where
    escape c = if c < ' ' || c == '"' || c == '\\' then string7 (printf "\\u%04x" c) else charUtf8 c

list :: [Json] -> Json
list items = char7 '[' <> commas items <> char7 ']'

object :: [(String, Json)] -> Json
object members = char7 '{' <> commas [text key <> char7 ':' <> value | (key, value) <- members] <> char7 '}'

commas :: [Json] -> Json
commas = mconcat . intersperse (char7 ',')
