//go:build !purego

#include "textflag.h"

// R9 and R12 are one and three rows of a, in bytes.
#define LOAD_ARGUMENTS \
	MOVQ c+0(FP), DI \
	MOVQ a+8(FP), SI \
	MOVQ b+16(FP), BX \
	MOVQ cRowStep+24(FP), R8 \
	MOVQ aRowStep+32(FP), R9 \
	MOVQ aColStep+40(FP), R10 \
	MOVQ bRowStep+48(FP), R11 \
	MOVQ depth+56(FP), CX \
	SHLQ $2, R9 \
	LEAQ (R9)(R9*2), R12

#define ADD_ROW(weight, low, high) \
	VBROADCASTSS weight, Y10 \
	VFMADD231PS Y8, Y10, low \
	VFMADD231PS Y9, Y10, high

#define STORE_ROW(low, high) \
	VMOVUPS low, (DI) \
	VMOVUPS high, 32(DI) \
	LEAQ (DI)(R8*4), DI

#define STORE_WIDE_ROW(sum) \
	VMOVUPS sum, (DI) \
	LEAQ (DI)(R8*4), DI

// Clearing the low part of a register clears all of it.
#define CLEAR_SUMS \
	VXORPS X0, X0, X0 \
	VXORPS X1, X1, X1 \
	VXORPS X2, X2, X2 \
	VXORPS X3, X3, X3 \
	VXORPS X4, X4, X4 \
	VXORPS X5, X5, X5 \
	VXORPS X6, X6, X6 \
	VXORPS X7, X7, X7

// func fourRows(c, a, b *float32, cRowStep, aRowStep, aColStep, bRowStep, depth int)
TEXT ·fourRows(SB), NOSPLIT, $0-64
	LOAD_ARGUMENTS
	CLEAR_SUMS

next:
	VMOVUPS (BX), Y8
	VMOVUPS 32(BX), Y9
	ADD_ROW((SI), Y0, Y1)
	ADD_ROW((SI)(R9*1), Y2, Y3)
	ADD_ROW((SI)(R9*2), Y4, Y5)
	ADD_ROW((SI)(R12*1), Y6, Y7)
	LEAQ (SI)(R10*4), SI
	LEAQ (BX)(R11*4), BX
	DECQ CX
	JNZ next

	STORE_ROW(Y0, Y1)
	STORE_ROW(Y2, Y3)
	STORE_ROW(Y4, Y5)
	STORE_ROW(Y6, Y7)
	VZEROUPPER
	RET

// func eightRowsAVX512(c, a, b *float32, cRowStep, aRowStep, aColStep, bRowStep, depth int)
TEXT ·eightRowsAVX512(SB), NOSPLIT, $0-64
	LOAD_ARGUMENTS
	CLEAR_SUMS

next:
	LEAQ (SI)(R9*4), DX
	VMOVUPS (BX), Z8
	VFMADD231PS.BCST (SI), Z8, Z0
	VFMADD231PS.BCST (SI)(R9*1), Z8, Z1
	VFMADD231PS.BCST (SI)(R9*2), Z8, Z2
	VFMADD231PS.BCST (SI)(R12*1), Z8, Z3
	VFMADD231PS.BCST (DX), Z8, Z4
	VFMADD231PS.BCST (DX)(R9*1), Z8, Z5
	VFMADD231PS.BCST (DX)(R9*2), Z8, Z6
	VFMADD231PS.BCST (DX)(R12*1), Z8, Z7
	LEAQ (SI)(R10*4), SI
	LEAQ (BX)(R11*4), BX
	DECQ CX
	JNZ next

	STORE_WIDE_ROW(Z0)
	STORE_WIDE_ROW(Z1)
	STORE_WIDE_ROW(Z2)
	STORE_WIDE_ROW(Z3)
	STORE_WIDE_ROW(Z4)
	STORE_WIDE_ROW(Z5)
	STORE_WIDE_ROW(Z6)
	STORE_WIDE_ROW(Z7)
	VZEROUPPER
	RET
