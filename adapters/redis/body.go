package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/oklog/ulid/v2"
	goredis "github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/job"
)

// The layout of a job's head, which lua/jobs.lua describes.
const (
	headSize  = 20
	dueAt     = 2
	flagsAt   = 18
	idSizeAt  = 19
	timeSize  = 6
	flagNoted = 1
	flagRaw   = 2
)

const (
	// maxInline is the largest body that passes through Lua, which copies and hashes
	// every string. A larger one is a blob: a key of its own, that scripts only name.
	maxInline = 4 << 10
	// stagedFor is how long a blob lasts if no job comes to own it.
	stagedFor = 10 * time.Minute
)

func (q *queue) blobKey(blob string) string { return q.keys.base + "body:" + blob }

// stage writes blobs, by name, ahead of the script that makes them permanent.
func (q *queue) stage(ctx context.Context, blobs map[string][]byte) error {
	// NX keeps a late resend from making a stored job's body expire.
	return q.eachBlob(ctx, blobs, func(pipe goredis.Pipeliner, key string, body []byte) { pipe.SetNX(ctx, key, body, stagedFor) })
}

// stageAllowOOM is stage for a server at maxmemory. It is slower, since Lua copies each body.
func (q *queue) stageAllowOOM(ctx context.Context, blobs map[string][]byte) error {
	return q.eachBlob(ctx, blobs, func(pipe goredis.Pipeliner, key string, body []byte) {
		pipe.Eval(ctx, stageBlobSource, []string{key}, body, millis(stagedFor))
	})
}

// unstage frees the blobs of a refused push now, as they may be what filled the server.
func (q *queue) unstage(ctx context.Context, blobs map[string][]byte) {
	// XX spares those that an earlier sending has made permanent. On an error they expire later.
	_ = q.eachBlob(ctx, blobs, func(pipe goredis.Pipeliner, key string, _ []byte) { pipe.ExpireXX(ctx, key, 0) })
}

func (q *queue) eachBlob(ctx context.Context, blobs map[string][]byte, send func(pipe goredis.Pipeliner, key string, body []byte)) error {
	if len(blobs) == 0 {
		return nil
	}
	_, err := use(ctx, q.backend, func() ([]goredis.Cmder, error) {
		pipe := q.client().Pipeline()
		for blob, body := range blobs {
			send(pipe, q.blobKey(blob), body)
		}
		return pipe.Exec(ctx)
	}, nil)
	return err
}

// fetch reads the blobs named by position. One that is gone is left out.
func (q *queue) fetch(ctx context.Context, blobs map[int]string) (map[int][]byte, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	pipe, gets := q.client().Pipeline(), make(map[int]*goredis.StringCmd, len(blobs))
	for i, blob := range blobs {
		gets[i] = pipe.Get(ctx, q.blobKey(blob))
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, goredis.Nil) {
		return nil, err
	}
	bodies := make(map[int][]byte, len(blobs))
	for i, get := range gets {
		if body, err := get.Bytes(); err == nil {
			bodies[i] = body
		} else if !errors.Is(err, goredis.Nil) {
			return nil, err
		}
	}
	return bodies, nil
}

// body returns the job body of a record, whose content is blob if that is not nil.
// A raw message is stored as it came, and wrapped the same way at every reading.
func (q *queue) body(id, record string, blob []byte) []byte {
	if len(record) < headSize {
		return bytesOrNil(record)
	}
	content := blob
	if blob == nil {
		content = bytesOrNil(record[headSize:])
	}
	if record[flagsAt]&flagRaw == 0 {
		return content
	}
	wrapped := job.Body{Queue: q.name, ID: id, Payload: content, Enqueued: readTime(record[dueAt:])}
	encoded, err := wrapped.Encode(nil)
	if err != nil {
		return content
	}
	return encoded
}

// newIDStem returns a ULID less the two digits that number the messages of one claim.
// It is not from job.NewID, whose ids can differ in those digits alone.
func newIDStem() string {
	return ulid.MustNew(ulid.Now(), rand.Reader).String()[:ulid.EncodedSize-2]
}

func readTime(s string) time.Time {
	var ms int64
	for i := range timeSize {
		ms = ms<<8 | int64(s[i])
	}
	return time.UnixMilli(ms)
}
