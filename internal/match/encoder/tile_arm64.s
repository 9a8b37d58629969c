//go:build !purego

#include "textflag.h"

#define CLEAR_ROW(s0, s1, s2, s3) \
	VEOR s0.B16, s0.B16, s0.B16 \
	VEOR s1.B16, s1.B16, s1.B16 \
	VEOR s2.B16, s2.B16, s2.B16 \
	VEOR s3.B16, s3.B16, s3.B16

// R8 walks down a column of a.
#define ADD_ROW(s0, s1, s2, s3) \
	VLD1R (R8), [V20.S4] \
	ADD R4<<2, R8 \
	VFMLA V16.S4, V20.S4, s0.S4 \
	VFMLA V17.S4, V20.S4, s1.S4 \
	VFMLA V18.S4, V20.S4, s2.S4 \
	VFMLA V19.S4, V20.S4, s3.S4

#define STORE_ROW(s0, s1, s2, s3) \
	VST1 [s0.S4, s1.S4, s2.S4, s3.S4], (R0) \
	ADD R3<<2, R0

// func fourRows(c, a, b *float32, cRowStep, aRowStep, aColStep, bRowStep, depth int)
TEXT ·fourRows(SB), NOSPLIT, $0-64
	MOVD c+0(FP), R0
	MOVD a+8(FP), R1
	MOVD b+16(FP), R2
	MOVD cRowStep+24(FP), R3
	MOVD aRowStep+32(FP), R4
	MOVD aColStep+40(FP), R5
	MOVD bRowStep+48(FP), R6
	MOVD depth+56(FP), R7
	CLEAR_ROW(V0, V1, V2, V3)
	CLEAR_ROW(V4, V5, V6, V7)
	CLEAR_ROW(V8, V9, V10, V11)
	CLEAR_ROW(V12, V13, V14, V15)

next:
	VLD1 (R2), [V16.S4, V17.S4, V18.S4, V19.S4]
	MOVD R1, R8
	ADD_ROW(V0, V1, V2, V3)
	ADD_ROW(V4, V5, V6, V7)
	ADD_ROW(V8, V9, V10, V11)
	ADD_ROW(V12, V13, V14, V15)
	ADD R5<<2, R1
	ADD R6<<2, R2
	SUBS $1, R7
	BNE next

	STORE_ROW(V0, V1, V2, V3)
	STORE_ROW(V4, V5, V6, V7)
	STORE_ROW(V8, V9, V10, V11)
	STORE_ROW(V12, V13, V14, V15)
	RET
