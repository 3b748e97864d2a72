package driver

// Lender lends a buffer to a read.
type Lender interface {
	Lend() []byte
	// Reclaim takes back a buffer that got no bytes.
	Reclaim()
}

// BorrowingReader is a connection that can wait for bytes without holding a buffer. Those of Dialer are, on Linux.
type BorrowingReader interface {
	// ReadBorrowing is like Read, into the buffer that was lent last.
	ReadBorrowing(Lender) (int, error)
}
