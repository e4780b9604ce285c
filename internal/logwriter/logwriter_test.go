package logwriter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

// fakeOutput calls beforeWrite, which may block or fail, and then records the write.
type fakeOutput struct {
	beforeWrite func() error
	bytes.Buffer
}

func (o *fakeOutput) Write(data []byte) (int, error) {
	if err := o.beforeWrite(); err != nil {
		return 0, err
	}
	return o.Buffer.Write(data)
}

func TestASlowOutputLosesNoLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := &fakeOutput{beforeWrite: func() error { time.Sleep(blockedTimeout - time.Millisecond); return nil }}
		_, w := NewLogger(hclog.LoggerOptions{Output: output})
		random := rand.New(rand.NewPCG(1, 2))
		var expected bytes.Buffer
		for index := 0; expected.Len() < 3*bufferSize; index++ {
			line := fmt.Appendf(nil, "%d %s\n", index, strings.Repeat("x", random.IntN(3*chunkSize)))
			expected.Write(line)
			_, _ = w.Write(line)
		}
		w.Flush(t.Context())
		if !bytes.Equal(output.Bytes(), expected.Bytes()) {
			t.Errorf("the output has %d bytes that differ from the %d written", output.Len(), expected.Len())
		}
	})
}

func TestABlockedOutputBlocksNoCallerAndDroppedLinesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writerCount, linesPerWriter = 4, 1000
		unblocked := make(chan struct{})
		output := &fakeOutput{beforeWrite: func() error { <-unblocked; return nil }}
		logger, w := NewLogger(hclog.LoggerOptions{Output: output, JSONFormat: true, Mutex: hclog.NoopLocker{}})
		droppedBefore, started := DroppedLines(), time.Now()
		var writers sync.WaitGroup
		for range writerCount {
			writers.Go(func() {
				for range linesPerWriter {
					fmt.Fprintf(w, "{\"padding\":%q}\n", strings.Repeat("x", 1000))
				}
			})
		}
		writers.Wait()
		w.Flush(t.Context())
		if elapsed := time.Since(started); elapsed != blockedTimeout+flushTimeout {
			t.Errorf("writing and flushing took %s", elapsed)
		}

		close(unblocked)
		synctest.Wait()
		logger.Info("after")
		w.Flush(t.Context())
		lines := strings.Split(strings.TrimSpace(output.String()), "\n")
		var report struct{ Lines int }
		if err := json.Unmarshal([]byte(lines[len(lines)-2]), &report); err != nil {
			t.Fatal(err)
		}
		keptCount := len(lines) - 2
		if report.Lines == 0 || keptCount+report.Lines != writerCount*linesPerWriter || DroppedLines()-droppedBefore != int64(report.Lines) {
			t.Errorf("%d lines were kept, %d reported as dropped and %d counted", keptCount, report.Lines, DroppedLines()-droppedBefore)
		}
	})
}

func TestLinesThatTheOutputRejectsAreCounted(t *testing.T) {
	err := error(syscall.ENOSPC)
	output := &fakeOutput{beforeWrite: func() error { return err }}
	logger, w := NewLogger(hclog.LoggerOptions{Output: output})
	logger.Info("rejected")
	w.Flush(t.Context())
	err = nil
	logger.Info("accepted")
	w.Flush(t.Context())
	if log := output.String(); !strings.Contains(log, "accepted") || !strings.Contains(log, "lines=1\n") {
		t.Errorf("the log is %q", log)
	}
}

func TestFlushOfASlowOutputEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, w := NewLogger(hclog.LoggerOptions{Output: &fakeOutput{beforeWrite: func() error { time.Sleep(time.Second); return nil }}})
		_, _ = w.Write(make([]byte, 100*chunkSize))
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		started := time.Now()
		w.Flush(ctx)
		if elapsed := time.Since(started); elapsed != 1500*time.Millisecond {
			t.Errorf("Flush took %s", elapsed)
		}
		w.Flush(t.Context())
	})
}
