// Package journal is the file in which a plugin records its way through a window,
// so that the host knows which job was running when the process died or stalled.
//
// The host creates the file. The plugin writes each window's records one after
// another from offset 0, over those of the window before. Integers are little-endian.
//
//	bytes  field
//	4      length of the body
//	4      CRC-32 of the body (IEEE, as zlib computes it)
//	8      body: the window's sequence
//	8      body: the job's ticket
//	1      body: 'S' (start), 'R' (result) or 'B' (back)
//	rest   body: for 'R', the Result message in protobuf's encoding
//
// In Python:
//
//	body = struct.pack("<QQc", sequence, ticket, kind) + result
//	record = struct.pack("<II", len(body), zlib.crc32(body)) + body
//
// For each job in order, the plugin:
//
//  1. writes, in one pwrite, the previous job's 'R' and this job's 'S';
//  2. then, unless this is the first job, reads the clock, and if the window's
//     deadline has passed writes 'B' and starts nothing more;
//  3. runs the job.
//
// It writes the last job's 'R' before it ends the window, which it may do after any job.
//
// Every write ends with eight zero bytes, which the next write covers. They keep
// old bytes, which hold jobs' output, from being taken for a record. A reader stops
// at the first record that is empty, incomplete, fails its checksum or belongs to
// another window, so a write that is torn or still under way counts as not yet made.
package journal

import "github.com/hostler-dev/hostler/sdk/protocol"

// MaxSize bounds one window's records. Its results must fit in a message anyway.
const MaxSize = protocol.MaxMessage

// ReservedSize is how much of the file the host allocates in advance. A plugin that
// shrinks the file keeps this much, so that a full file system cannot refuse the
// first records of a window.
const ReservedSize = 64 << 10

const (
	headerSize = 4 + 4
	keySize    = 8 + 8 + 1

	kindStart  = 'S'
	kindResult = 'R'
	kindBack   = 'B'
)
