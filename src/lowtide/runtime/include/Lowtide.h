/* What a Cmm program needs in order to use Lowtide's runtime. Names and numbers are those of GHC 9.0. */
#pragma once

/* Each procedure that pushes anything makes room on the stack as it starts. */
#ifndef MANUAL_STACK_CHECKS
STK_CHK_ALL();
#endif

#define W_ bits64
#define P_ gcptr
#define F_ float32
#define D_ float64
#define CInt bits32
#define ccall foreign "C"

#define WDS(n) ((n) * 8)

/* The low bits of a pointer to an evaluated object: a constructor's index plus one, or a function's arity. */
#define TAG_MASK 7
#define GETTAG(p) ((p) & TAG_MASK)
#define UNTAG(p) ((p) & ~TAG_MASK)

/* The parts of an object, given with no tag. Its pointers come before its other words. */
#define INFO(object) W_[object]
#define FIELD(object, n) P_[(object) + WDS(1 + (n))]
#define WORD_FIELD(object, n) W_[(object) + WDS(1 + (n))]
#define THUNK_FIELD(thunk, n) P_[(thunk) + WDS(2 + (n))]
#define ARRAY_LENGTH(array) W_[(array) + WDS(1)]
#define ELEMENTS(array) ((array) + WDS(3))
#define SMALL_ELEMENTS(array) ((array) + WDS(2))
#define BYTES(array) ((array) + WDS(2))

/* Make room for an object with so many fields, collecting if need be. Fill them all before the next call. */
#define NEW(object, info, fields) \
    FIELDS_CHK(info, fields); HP_CHK_GEN(WDS(1 + (fields))); object = Hp - WDS(fields); INFO(object) = info

/* Store to a pointer field of an object that may have been through a collection. */
#define WRITE_FIELD(object, n, value) ccall lowtide_write(BaseReg, (object) + WDS(1 + (n)), value)

/* A constructor's info table, `name_info`, with the code that tags it. */
#define CONSTRUCTOR(name, pointers, others, index) \
    INFO_TABLE_CONSTR(name, pointers, others, index, CONSTR, #name, #name) (P_ self) \
    { return (self + ((index) < TAG_MASK) * ((index) + 1 - TAG_MASK) + TAG_MASK); }

/* Kinds of object. Each of CONSTR, FUN and THUNK is followed by five kinds for small shapes. */
#define CONSTR 1
#define CONSTR_1_0 2
#define CONSTR_0_1 3
#define CONSTR_2_0 4
#define CONSTR_1_1 5
#define CONSTR_0_2 6
#define CONSTR_NOCAF 7
#define FUN 8
#define FUN_STATIC 14
#define THUNK 15
#define THUNK_STATIC 21
#define THUNK_SELECTOR 22
#define PAP 25
#define IND 27
#define IND_STATIC 28
#define BLACKHOLE 38
#define ARR_WORDS 42
#define MUT_ARR_PTRS_CLEAN 43
#define MUT_ARR_PTRS_DIRTY 44
#define MUT_ARR_PTRS_FROZEN_DIRTY 45
#define MUT_ARR_PTRS_FROZEN_CLEAN 46
#define MUT_VAR_CLEAN 47
#define MUT_VAR_DIRTY 48
#define SMALL_MUT_ARR_PTRS_CLEAN 59
#define SMALL_MUT_ARR_PTRS_DIRTY 60
#define SMALL_MUT_ARR_PTRS_FROZEN_DIRTY 61
#define SMALL_MUT_ARR_PTRS_FROZEN_CLEAN 62

/* Kinds of frame. */
#define RET_SMALL 30
#define RET_BIG 31
#define RET_FUN 32
#define UPDATE_FRAME 33
#define CATCH_FRAME 34
#define UNDERFLOW_FRAME 35
#define STOP_FRAME 36
