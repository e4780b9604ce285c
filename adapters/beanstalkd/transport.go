package beanstalkd

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hostler-dev/hostler/internal/notify"
)

const (
	// libraryBufferSize is the size of go-beanstalk's write buffer. It is flushed only when
	// it is full or a command is complete, so a shorter write is the end of a command.
	libraryBufferSize = 4096
	// The server writes each reply separately, and waking the reader for each one costs
	// both sides as much as the command did. So while more than readDelayThreshold replies
	// are outstanding, the reader sleeps for readDelay before each read.
	readDelayThreshold = 128
	readDelay          = 500 * time.Microsecond
)

// transport is the io.ReadWriteCloser under a beanstalk.Conn. It coalesces the writes of
// pipelined commands, and always reads the socket, so that it detects a drop while idle.
type transport struct {
	*io.PipeReader
	replyWriter *io.PipeWriter
	socket      net.Conn
	onError     func(error)

	// unsent belongs to the command that is being written, and between commands to conn.
	unsent []byte
	// writingCommand is the sequence number of that command, or 0.
	writingCommand atomic.Uint64
	commandWritten notify.Signal

	outstandingReplies atomic.Int64
	// progressCount grows with each read and each round.
	progressCount atomic.Uint64
	// largestWrite is in bytes, and covers the current round.
	largestWrite atomic.Int64
}

func newTransport(socket net.Conn, onError func(error)) *transport {
	t := &transport{socket: socket, onError: onError, commandWritten: notify.NewSignal()}
	t.PipeReader, t.replyWriter = io.Pipe()
	return t
}

func (t *transport) beginRound(commandCount int) {
	t.progressCount.Add(1)
	t.largestWrite.Store(0)
	t.outstandingReplies.Store(int64(commandCount))
}

// Write never fails, because go-beanstalk blocks every later command forever after a write
// error. onError closes the connection instead, which fails the reads.
func (t *transport) Write(data []byte) (int, error) {
	if len(data) >= libraryBufferSize {
		// This may be the end of the command too, which then shows only by its reply.
		t.largestWrite.Store(max(t.largestWrite.Load(), int64(len(data))))
		t.flush()
		t.writeSocket(data)
		return len(data), nil
	}
	if t.unsent = append(t.unsent, data...); len(t.unsent) >= libraryBufferSize {
		t.flush()
	}
	t.markWritten(t.writingCommand.Load())
	return len(data), nil
}

// markWritten signals commandWritten, at most once for each sequence number.
func (t *transport) markWritten(sequence uint64) {
	if sequence != 0 && t.writingCommand.CompareAndSwap(sequence, 0) {
		t.commandWritten.Notify()
	}
}

func (t *transport) flush() {
	if len(t.unsent) > 0 {
		t.writeSocket(t.unsent)
		t.unsent = t.unsent[:0]
	}
}

func (t *transport) writeSocket(data []byte) {
	if _, err := t.socket.Write(data); err != nil {
		t.onError(err)
	}
}

// copyReplies feeds Read from the socket until either fails.
func (t *transport) copyReplies() error {
	const bufferSize = 64 << 10
	for buffer := make([]byte, bufferSize); ; {
		n, err := t.socket.Read(buffer)
		if err != nil {
			return err
		}
		if t.outstandingReplies.Load() == 0 {
			return errors.New("received data with no command outstanding; the server may not be Beanstalkd")
		}
		t.progressCount.Add(1)
		if _, err := t.replyWriter.Write(buffer[:n]); err != nil {
			return err
		}
		if n < bufferSize && t.outstandingReplies.Load() > readDelayThreshold {
			time.Sleep(readDelay)
		}
	}
}

func (t *transport) Close() error { return errors.Join(t.socket.Close(), t.PipeReader.Close()) }
