package process

import (
	"context"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/internal/tracing"
)

// withTrace returns env with the span of ctx, if it has one, in place of any other.
func withTrace(ctx context.Context, env []string) []string {
	span := tracing.FromContext(ctx)
	if span.Parent == "" {
		return env
	}
	const parent, state = tracing.ParentVariable + "=", tracing.StateVariable + "="
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, parent) || strings.HasPrefix(entry, state) })
	if span.State != "" {
		env = append(env, state+span.State)
	}
	return append(env, parent+span.Parent)
}
