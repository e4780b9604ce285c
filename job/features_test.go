package job_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hostler-dev/hostler/job"
)

func TestJobsOfANewerVersionAreUnsupportedAndNotDamaged(t *testing.T) {
	withFeature := fullBody()
	// A newer version may also accept values that this one rejects.
	withFeature.RequiredFeatures, withFeature.Priority = []string{"teleport"}, 1<<20
	newerFormat := encodeBody(t, fullBody(), nil)
	newerFormat[2]++

	for requirement, data := range map[string][]byte{`feature "teleport"`: encodeBody(t, withFeature, nil), "job format 2": newerFormat} {
		_, err := job.DecodeBody(data)
		if _, ok := errors.AsType[*job.UnsupportedError](err); !ok || !strings.Contains(err.Error(), requirement) {
			t.Errorf("expected an UnsupportedError for %s, got %v", requirement, err)
		}
	}
}

func TestUnknownStatusFieldsSurviveARewrite(t *testing.T) {
	unknown := protowire.AppendString(protowire.AppendTag(nil, 900, protowire.BytesType), "from a newer version")
	status, err := job.DecodeStatus(append((&job.Status{Attempts: 1, Interruptions: 4}).Encode(), unknown...))
	if err != nil {
		t.Fatal(err)
	}
	status.Attempts++
	if expected := append((&job.Status{Attempts: 2, Interruptions: 4}).Encode(), unknown...); !bytes.Equal(status.Encode(), expected) {
		t.Errorf("got %x, expected %x", status.Encode(), expected)
	}
}
