package job_test

import (
	"strings"
	"testing"

	"github.com/hostler-dev/hostler/job"
)

var benchmarkLines = []struct{ name, line string }{
	{"minimal", `{"payload":1}`},
	{"typical", `{"kind":"resize","payload":{"text":"` + strings.Repeat("x", 88) + `"}}`},
	{"options", `{"queue":"q","id":"a","meta":{"k":"v","l":"w"},"delay":"5m","priority":3,"backoff":{"delays":["1s","1m"]},"payload":[1,2]}`},
	{"large", `{"payload":[` + strings.Repeat(`{"id":12345,"name":"some text","tags":["a","b"]},`, 1000) + `null]}`},
}

func BenchmarkParseJSON(b *testing.B) {
	for _, input := range benchmarkLines {
		b.Run(input.name, func(b *testing.B) {
			line := []byte(input.line)
			for b.Loop() {
				if _, err := job.ParseJSON(line); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkAppendJSON(b *testing.B) {
	for _, input := range benchmarkLines {
		b.Run(input.name, func(b *testing.B) {
			parsed, err := job.ParseJSON([]byte(input.line))
			if err != nil {
				b.Fatal(err)
			}
			var line []byte
			for b.Loop() {
				line = parsed.AppendJSON(line[:0])
			}
		})
	}
}
