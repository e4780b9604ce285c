package job

import (
	"fmt"
	"slices"

	"github.com/hostler-dev/hostler/internal/text"
)

// supportedFeatures lists the values of [Body.RequiredFeatures] that this version
// implements. A body field that a host must not ignore gets an entry here, which
// [NewBody] adds to each job that sets the field.
var supportedFeatures []string

// UnsupportedError says that a stored job needs a newer version of Hostler. The job
// is intact, and a host leaves it in its queue for another host.
type UnsupportedError struct {
	// Requirement is the feature or the format version that this version lacks.
	Requirement string
}

func (e *UnsupportedError) Error() string {
	return "the job requires " + e.Requirement + ", which this version does not support; upgrade Hostler"
}

func checkFeatures(required []string) error {
	for _, feature := range required {
		if !slices.Contains(supportedFeatures, feature) {
			return &UnsupportedError{Requirement: fmt.Sprintf("feature %q", text.Clean(feature, 100))}
		}
	}
	return nil
}
