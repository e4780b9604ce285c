package broker

import (
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/internal/tracing"
	"github.com/hostler-dev/hostler/job"
)

func TestTraceContextDoesNotMakeAJobTooLarge(t *testing.T) {
	const capacity = 1 << 16
	q := new(queue)
	q.server.Reserve = 2048
	fits := func(size int, meta map[string]string) bool {
		data, err := (&job.Body{Queue: "q", ID: "a", Payload: make([]byte, size), Meta: meta}).Encode(nil)
		return err == nil && q.checkSize(&record{data: data}, capacity) == nil
	}
	meta := map[string]string{"long": strings.Repeat("m", 2000)}
	largest := capacity - q.server.Reserve
	for !fits(largest, meta) {
		largest--
	}
	span := tracing.Carrier{Parent: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", State: strings.Repeat("s", 512)}
	if !fits(largest, span.AddTo(meta)) {
		t.Errorf("a payload of %d bytes fits only without trace context", largest)
	}
}
