package store

// Scratch is an empty database in memory, for asking what would have happened.
type Scratch struct{ tx Tx }

// Update runs work whole or not at all. Nothing is ever written to disk.
func (s *Scratch) Update(work func(*Tx) error) error {
	s.tx.base = nothing{}
	return s.tx.run(work)
}

type nothing struct{}

func (nothing) Get(string) ([]byte, error)                           { return nil, nil }
func (nothing) Scan(_, _ string, _ func(string, []byte) error) error { return nil }
func (nothing) Release()                                             {}
