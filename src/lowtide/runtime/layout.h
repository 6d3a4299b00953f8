/* The layout of info tables, objects and frames. */

#define ALWAYS (likely: True)
#define RARELY (likely: False)
#define ROUND_UP(n, unit) (((n) + (unit) - 1) & ~((unit) - 1))

/* An info table lies before the code that an object's first word points at. */
#define DISTANCE(info, at) ((info) + %sx64(bits32[(info) - (at)]))
#define HAS_REFERENCES(info) (bits32[(info) - 4] != 0)
#define REFERENCES(info) DISTANCE(info, 4)
#define KIND(info) %zx64(bits32[(info) - 8])
#define OTHER_WORDS(info) %zx64(bits32[(info) - 12])
#define POINTERS(info) %zx64(bits32[(info) - 16])
#define SELECTED_FIELD(info) W_[(info) - 16]
#define DESCRIPTION(info) DISTANCE(info, 24)
#define ARITY(info) %zx64(bits32[(info) - 20])
#define HAS_LARGE_BITMAP(info) (bits32[(info) - 24] != 0)
#define SLOW_ENTRY(info) DISTANCE(info, 40)

/* A set bit is a word that is no pointer. A large bitmap is its length, and then its bits. */
#define FRAME_BITMAP 16
#define ARGUMENT_BITMAP 32
#define SMALL_LENGTH(info, at) (W_[(info) - (at)] & 63)
#define SMALL_BITS(info, at) (W_[(info) - (at)] >> 6)
#define LARGE_LENGTH(info, at) W_[DISTANCE(info, at)]
#define LARGE_BITS(info, at) (DISTANCE(info, at) + WDS(1))

#define IS_CONSTRUCTOR(kind) ((kind) - CONSTR <= CONSTR_NOCAF - CONSTR)
#define IS_FUNCTION(kind) ((kind) - FUN <= FUN_STATIC - FUN)
#define IS_ARRAY(kind) ((kind) - MUT_ARR_PTRS_CLEAN < 4)
#define IS_SMALL_ARRAY(kind) ((kind) - SMALL_MUT_ARR_PTRS_CLEAN < 4)
#define IS_MUTABLE_CLEAN(kind) ((kind) == MUT_ARR_PTRS_CLEAN || (kind) == SMALL_MUT_ARR_PTRS_CLEAN)
#define IS_FROZEN_CLEAN(kind) ((kind) == MUT_ARR_PTRS_FROZEN_CLEAN || (kind) == SMALL_MUT_ARR_PTRS_FROZEN_CLEAN)
#define IS_CELL(kind) ((kind) - MUT_VAR_CLEAN < 2)
/* The kinds that are just a header, then POINTERS, then OTHER_WORDS. A thunk's header has room for its value. */
#define IS_PLAIN(kind) ((kind) < THUNK_STATIC)
#define HEADER_SIZE(kind) WDS(1 + ((kind) >= THUNK))
#define PLAIN_SIZE(info) (HEADER_SIZE(KIND(info)) + WDS(POINTERS(info) + OTHER_WORDS(info)))

/* Two kinds are Lowtide's own: a header, a length, POINTERS, OTHER_WORDS, and then so many pointers or bytes. */
#define TAIL_OF_POINTERS 80
#define TAIL_OF_BYTES 81
#define HAS_TAIL(kind) ((kind) - TAIL_OF_POINTERS < 2)
#define TAIL_START(info) WDS(2 + POINTERS(info) + OTHER_WORDS(info))

/* So are these. The first is a header, a size and some frames. The second is a small frame that says where its call is. */
#define SAVED_FRAMES 82
#define RET_WITH_POSITION 29
#define POSITION(info) DISTANCE(info, 24)

/* A pointer's place may also hold null, or an immediate, which is negative. See Note [Immediates]. */
#define IS_ADDRESS(word) %gt(word, 0)

#define FUNCTION_TAG(info) (ARITY(info) * (ARITY(info) <= TAG_MASK))

/* An object that has been copied has the copy's address, plus one, in place of its info pointer. */
#define IS_FORWARDED(info) (((info) & 1) != 0)
#define FORWARDED_TO(info) ((info) - 1)

#define BLACK_HOLE_SIZE WDS(2)
#define INDIRECTEE_SLOT(thunk) ((thunk) + WDS(1))
#define INDIRECTEE(thunk) P_[INDIRECTEE_SLOT(thunk)]

#define CAF_LINK_SLOT(caf) ((caf) + WDS(2))
#define CAF_SAVED_INFO(caf) W_[(caf) + WDS(3)]
#define REACHES_NO_CAF 3

#define PAP_ARITY(pap) bits32[(pap) + 8]
#define PAP_WORDS(pap) bits32[(pap) + 12]
#define PAP_FUNCTION_SLOT(pap) ((pap) + WDS(2))
#define PAP_ARGUMENTS(pap) ((pap) + WDS(3))

/* An array has a byte, its card, for each 128 elements. The code that writes an element sets the card. */
#define CARD_BITS 7
#define CARD_COUNT(length) (((length) + (1 << CARD_BITS) - 1) >> CARD_BITS)
#define CARDS(array) (ELEMENTS(array) + WDS(ARRAY_LENGTH(array)))
#define ARRAY_WORDS(array) W_[(array) + WDS(2)]

#define UPDATE_FRAME_SIZE WDS(2)
#define UPDATEE(frame) P_[(frame) + WDS(1)]
#define HANDLER(frame) P_[(frame) + WDS(1)]
#define SAVED_WORDS(frame) W_[(frame) + WDS(1)]
#define SAVED_FUNCTION_SLOT(frame) ((frame) + WDS(2))
#define SAVED_ARGUMENTS(frame) ((frame) + WDS(3))

/* What lies before a large object. */
#define LARGE_HEADER_SIZE WDS(4)
#define LARGE_NEXT(object) W_[(object) - WDS(1)]
#define LARGE_LINK_SLOT(object) ((object) - WDS(2))
#define LARGE_SIZE(object) W_[(object) - WDS(3)]
#define LARGE_BLOCK(object) W_[(object) - WDS(4)]
#define IS_STATIC_ARRAY(object) (LARGE_SIZE(object) == 0)
