; Some targets rotate a narrow integer in one instruction, and extend one channel of a vector without a shuffle.

@word = global i16 -24574  ; 0xA002
@bytes = global <16 x i8> <i8 0, i8 -1, i8 2, i8 3, i8 4, i8 5, i8 -6, i8 7, i8 8, i8 -9, i8 10, i8 11, i8 12, i8 13, i8 14, i8 -15>

define i32 @main() {
  %x = load volatile i16, ptr @word
  %wide = zext i16 %x to i32
  %up = shl i32 %wide, 3
  %down = lshr i32 %wide, 13
  %both = or i32 %up, %down
  %rotated = trunc i32 %both to i16
  %wrong_word = icmp ne i16 %rotated, 21
  %low = trunc i16 %x to i8
  %turned = call i8 @llvm.fshl.i8(i8 %low, i8 %low, i8 7)
  %wrong_byte = icmp ne i8 %turned, 1

  %v = load volatile <16 x i8>, ptr @bytes
  %second = shufflevector <16 x i8> %v, <16 x i8> poison, <4 x i32> <i32 1, i32 5, i32 9, i32 13>
  %last = shufflevector <16 x i8> %v, <16 x i8> poison, <4 x i32> <i32 3, i32 7, i32 11, i32 15>
  %a = zext <4 x i8> %second to <4 x i32>
  %b = sext <4 x i8> %second to <4 x i32>
  %c = zext <4 x i8> %last to <4 x i32>
  %ab = add <4 x i32> %a, %b
  %sum = add <4 x i32> %ab, %c
  %differs = icmp ne <4 x i32> %sum, <i32 257, i32 17, i32 249, i32 267>
  %wrong_lanes = call i1 @llvm.vector.reduce.or.v4i1(<4 x i1> %differs)

  %wrong_scalars = or i1 %wrong_word, %wrong_byte
  %wrong = or i1 %wrong_scalars, %wrong_lanes
  %status = zext i1 %wrong to i32
  ret i32 %status
}

declare i8 @llvm.fshl.i8(i8, i8, i8)
declare i1 @llvm.vector.reduce.or.v4i1(<4 x i1>)
