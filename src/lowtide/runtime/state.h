/* All that a runtime knows. `rt` is the value of BaseReg, and only faults.cmm has other variables. */

#define KIB 1024
#define MIB (1024 * KIB)
#define PAGE_SIZE (64 * KIB) /* a multiple of any target's */

#define SMALLEST_NURSERY (256 * KIB)
#define LARGEST_NURSERY (8 * MIB)
#define SMALLEST_THRESHOLD MIB
#define LARGE_OBJECT_SIZE (16 * KIB)
#define LARGEST_REQUEST (1 << 47)
#define DEFAULT_MAX_STACK (512 * MIB)

/* How a run ends. Python and C have the same numbers, which a test checks. */
#define DONE 0
#define OUT_OF_HEAP 1
#define OUT_OF_STACK 2
#define NEEDS_ITSELF 3
#define INTERRUPTED 4
#define UNCAUGHT 5
#define BUSY 6
#define WRONG_TYPE 7

#define STRESS 1
#define REPORT_STATISTICS 2
#define ARRAY_BARRIERS 4 /* see Note [Remembering] */

/* The fields that generated code uses are where GHC has them. */
#define STATE_BEFORE WDS(2)
#define collect_for_thunk(rt) W_[rt - 16]
#define collect_for_function(rt) W_[rt - 8]
#define hp_limit(rt) W_[rt + 856]
#define current_thread(rt) W_[rt + 872]
#define current_nursery(rt) W_[rt + 888]
#define is_interrupted(rt) W_[rt + 896] /* in a field that GHC's generated code never uses */

#define STATE(rt, n) (rt + 912 + WDS(n))

/* While STG code runs, Sp and Hp are only in their registers. */
#define saved_sp(rt) W_[STATE(rt, 0)]
#define saved_hp(rt) W_[STATE(rt, 1)]
#define is_running(rt) W_[STATE(rt, 2)]
#define flags(rt) W_[STATE(rt, 3)]
#define is_stressed(rt) ((flags(rt) & STRESS) != 0)
#define has_array_barriers(rt) ((flags(rt) & ARRAY_BARRIERS) != 0)
#define max_heap(rt) W_[STATE(rt, 4)]
#define max_stack(rt) W_[STATE(rt, 5)]

#define stack_top(rt) W_[STATE(rt, 6)]
#define stack_size(rt) W_[STATE(rt, 7)]
#define sp_limit(rt) W_[STATE(rt, 8)]
#define saw_thunk_twice(rt) W_[STATE(rt, 9)]

/* See Note [The spaces]. */
#define young_start(rt) W_[STATE(rt, 10)]
#define young_size(rt) W_[STATE(rt, 11)]
#define nursery_start(rt) W_[STATE(rt, 12)]
#define nursery_size(rt) W_[STATE(rt, 13)]
#define retired_spaces(rt) W_[STATE(rt, 14)] /* see Note [Stress] */
#define survivors_start(rt) W_[STATE(rt, 15)]
#define survivors_free_slot(rt) STATE(rt, 16)
#define survivors_free(rt) W_[survivors_free_slot(rt)]
#define old_space(rt) STATE(rt, 17)
#define spare_space(rt) STATE(rt, 19)
#define old_free_slot(rt) STATE(rt, 21)
#define old_free(rt) W_[old_free_slot(rt)]
#define large_objects(rt) W_[STATE(rt, 22)]
#define large_bytes(rt) W_[STATE(rt, 23)]
#define threshold(rt) W_[STATE(rt, 24)]

#define START(space) W_[space]
#define SIZE(space) W_[(space) + WDS(1)]

#define IS_YOUNG(rt, p) ((p) - young_start(rt) < young_size(rt))
#define NURSERY_BYTES(rt) (saved_hp(rt) + WDS(1) - nursery_start(rt))
#define SURVIVOR_BYTES(rt) (survivors_free(rt) - survivors_start(rt))
#define OLD_BYTES(rt) (old_free(rt) - START(old_space(rt)))
#define YOUNG_ROOM(rt) (3 * nursery_budget(rt)) /* in the old space, for what may be promoted */
#define STACK_BYTES(rt) (stack_top(rt) - saved_sp(rt))
#define HEAP_BYTES(rt) (SURVIVOR_BYTES(rt) + OLD_BYTES(rt) + large_bytes(rt))

/* During a collection. */
#define MINOR 0
#define MAJOR 1
#define CHECKING 2
#define mode(rt) W_[STATE(rt, 25)]
#define is_promoting(rt) W_[STATE(rt, 26)]
#define condemned_young(rt) STATE(rt, 27)
#define condemned_old(rt) STATE(rt, 29)
#define old_scanned(rt) W_[STATE(rt, 31)]
#define survivors_scanned(rt) W_[STATE(rt, 32)]
#define fixed_waiting(rt) W_[STATE(rt, 33)]
#define fixed_scanned(rt) W_[STATE(rt, 34)]
#define last_young_slot(rt) W_[STATE(rt, 35)]
#define check_marks(rt) W_[STATE(rt, 36)]

#define IS_IN(space, p) ((p) - START(space) < SIZE(space))
#define IS_CONDEMNED(rt, p) (IS_IN(condemned_young(rt), p) || IS_IN(condemned_old(rt), p))

/* Vectors of words, which lie side by side. */
#define VECTOR_SIZE WDS(3)
#define VECTOR_COUNT 5
#define VECTOR(rt, n) (STATE(rt, 37) + (n) * VECTOR_SIZE)
#define remembered_slots(rt) VECTOR(rt, 0)
#define mutable_objects(rt) VECTOR(rt, 1)
#define entered_cafs(rt) VECTOR(rt, 2)
#define handles(rt) VECTOR(rt, 3)
#define check_waiting(rt) VECTOR(rt, 4)
#define first_free_handle(rt) W_[STATE(rt, 52)]

#define ITEMS(vector) W_[vector]
#define COUNT(vector) W_[(vector) + WDS(1)]
#define CAPACITY(vector) W_[(vector) + WDS(2)]
#define ITEM(vector, n) W_[ITEMS(vector) + WDS(n)]

/* Handle 0 always holds null, and 1 the last exception that was not caught. A free one holds the next's complement. */
#define uncaught_exception(rt) ITEM(handles(rt), 1)

#define statistics(rt) STATE(rt, 53)
#define bytes_allocated(rt) W_[STATE(rt, 53)]
#define bytes_copied(rt) W_[STATE(rt, 54)]
#define minor_collections(rt) W_[STATE(rt, 55)]
#define major_collections(rt) W_[STATE(rt, 56)]
#define most_live_bytes(rt) W_[STATE(rt, 57)]
#define total_pause(rt) W_[STATE(rt, 58)]
#define longest_pause(rt) W_[STATE(rt, 59)]
#define counted_hp(rt) W_[STATE(rt, 60)]

#define scratch(rt) STATE(rt, 61) /* two words */
#define thread_record(rt) STATE(rt, 63) /* see Note [Safe calls] */
#define nursery_record(rt) STATE(rt, 77)
#define was_refused_memory(rt) W_[STATE(rt, 84)] /* by the system, and not by a limit */
#define retired_count(rt) W_[STATE(rt, 85)]
#define nursery_budget(rt) W_[STATE(rt, 86)] /* see Note [The nursery's budget] */
#define least_budget(rt) W_[STATE(rt, 87)]

/* The tables of weak.cmm, which are also vectors. */
#define WEAK_TABLE_COUNT 7
#define WEAK_TABLE(rt, n) (STATE(rt, 88) + (n) * VECTOR_SIZE)
#define young_weaks(rt) WEAK_TABLE(rt, 0)
#define old_weaks(rt) WEAK_TABLE(rt, 1)
#define young_finalisers(rt) WEAK_TABLE(rt, 2)
#define old_finalisers(rt) WEAK_TABLE(rt, 3)
#define due_finalisers(rt) WEAK_TABLE(rt, 4)
#define young_hashes(rt) WEAK_TABLE(rt, 5)
#define old_hashes(rt) WEAK_TABLE(rt, 6)
#define hashes_made(rt) W_[STATE(rt, 109)]

#define STATE_SIZE STATE(STATE_BEFORE, 110)
