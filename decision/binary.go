package decision

// MoneyBytes is the size of Money in binary.
const MoneyBytes = 32

// Bytes writes m in binary, for an index that is summed too often to parse text.
func (m Money) Bytes() [MoneyBytes]byte { return m.attodollars.Bytes32() }

// MoneyFromBytes reads what Bytes wrote.
func MoneyFromBytes(data []byte) (m Money) {
	m.attodollars.SetBytes32(data)
	return m
}

// Float is near to m. It is for charts and metrics, and never for counting.
func (m Money) Float() float64 { return m.attodollars.Float64() / 1e18 }
