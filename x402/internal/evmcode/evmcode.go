// Package evmcode writes short EVM programs that have no jumps.
package evmcode

import "encoding/binary"

// Code is a program, or a part of one.
type Code []byte

// Op is an instruction.
type Op byte

// The instructions in use, with their numbers from the Ethereum yellow paper.
const (
	Mul            Op = 0x02
	Sub            Op = 0x03
	GreaterThan    Op = 0x11
	Equal          Op = 0x14
	IsZero         Op = 0x15
	And            Op = 0x16
	CodeSize       Op = 0x38
	CodeCopy       Op = 0x39
	ExtCodeSize    Op = 0x3b
	ReturnDataSize Op = 0x3d
	ChainID        Op = 0x46
	Pop            Op = 0x50
	Load           Op = 0x51
	Store          Op = 0x52
	Gas            Op = 0x5a
	Call           Op = 0xf1
	Return         Op = 0xf3
	StaticCall     Op = 0xfa
)

// Of is the code that evaluates the arguments, last first, and then runs op on them.
func (op Op) Of(arguments ...Code) (code Code) {
	for i := len(arguments) - 1; i >= 0; i-- {
		code = append(code, arguments[i]...)
	}
	return append(code, byte(op))
}

// Bytes pushes a value of 1 to 32 bytes.
func Bytes(value []byte) Code {
	const push0 = 0x5f
	return append(Code{push0 + byte(len(value))}, value...) //nolint:gosec // at most 32
}

// Int pushes a size or an offset.
func Int(n int) Code { return Bytes(binary.BigEndian.AppendUint32(nil, uint32(n))) } //nolint:gosec // callers bound their input

// CopyTail copies the last size bytes of the running program into memory.
func CopyTail(memoryOffset, size int) Code {
	return CodeCopy.Of(Int(memoryOffset), Sub.Of(CodeSize.Of(), Int(size)), Int(size))
}
