package workload

import "hash/crc32"

// Image is how an application tells its users where a picture is, and what must arrive from there.
type Image struct {
	URL   string `json:"url"`
	Bytes int64  `json:"bytes"`
	CRC   uint32 `json:"crc32c"`
}

// CRCTable is the polynomial of the applications' checksums.
var CRCTable = crc32.MakeTable(crc32.Castagnoli)
