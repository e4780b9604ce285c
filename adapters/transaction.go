package adapters

import "context"

// Transaction is a caller's own open database transaction, as wrapped by the
// adapter for that database. Jobs pushed through it exist only if it commits.
type Transaction interface {
	// Push is [Queue.Push] inside the transaction. An item's error leaves the
	// transaction usable. It refuses a queue of another kind of backend.
	Push(ctx context.Context, queue Queue, jobs []Push) (Errors, error)
}
