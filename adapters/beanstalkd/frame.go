package beanstalkd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// A frame is the magic, its kind, the header's length, the header and the content.
const (
	frameMagic    = "\x00HSTL"
	frameOverhead = len(frameMagic) + 1 + 4
)

const (
	// whole content is the data.
	whole = 'w'
	// split content is the data's SHA-256 and the ids of the jobs that hold its parts.
	// It serves for another program's job that leaves no room for a header.
	split = 's'
)

func frameHead(kind byte, header []byte) []byte {
	head := append(append(make([]byte, 0, frameOverhead+len(header)), frameMagic...), kind)
	return append(binary.BigEndian.AppendUint32(head, uint32(len(header))), header...)
}

// parseFrame returns kind 0 for a job that is not a frame.
func parseFrame(job []byte) (kind byte, header, content []byte) {
	if len(job) < frameOverhead || !bytes.HasPrefix(job, []byte(frameMagic)) {
		return 0, nil, nil
	}
	size, rest := binary.BigEndian.Uint32(job[len(frameMagic)+1:]), job[frameOverhead:]
	if uint64(size) > uint64(len(rest)) {
		return 0, nil, nil
	}
	return job[len(frameMagic)], rest[:size:size], rest[size:]
}

// putParts stores data in a tube that nobody watches, and returns a split frame's content.
func (t *tube) putParts(ctx context.Context, c *conn, data []byte) ([]byte, error) {
	var puts []putCommand
	for part := range slices.Chunk(data, max(c.info.maxJobSize, 1)) {
		puts = append(puts, putCommand{body: bytes.Clone(part), priority: normalPriority})
	}
	errs, err := t.putJobs(ctx, c, t.partsName, puts)
	if err := cmp.Or(err, cmp.Or(errs...)); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	content := sum[:]
	for _, put := range puts {
		content = binary.BigEndian.AppendUint64(content, put.jobID)
	}
	return content, nil
}

// joinParts returns the data of a split frame, and no ids if that is not intact. The
// sum is what shows that the ids still mean the same jobs after a restart.
func joinParts(ctx context.Context, c *conn, content []byte) (data []byte, ids []uint64, err error) {
	const idSize, maxParts = 8, 1024
	if n := len(content) - sha256.Size; n <= 0 || n%idSize != 0 || n/idSize > maxParts {
		return nil, nil, nil
	}
	for id := range slices.Chunk(content[sha256.Size:], idSize) {
		ids = append(ids, binary.BigEndian.Uint64(id))
	}
	partIDs, parts := ids, make([][]byte, len(ids))
	_, err = c.pipeline(ctx, len(ids), func(i int) (err error) {
		parts[i], err = c.client.Peek(partIDs[i])
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	data = slices.Concat(parts...)
	if sum := sha256.Sum256(data); !bytes.HasPrefix(content, sum[:]) {
		return nil, nil, nil
	}
	return data, ids, nil
}
