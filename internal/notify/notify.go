// Package notify wakes a goroutine without blocking the sender.
package notify

// Signal holds at most one pending notification, for one receiver.
type Signal chan struct{}

// NewSignal returns a signal with no pending notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks. Notifications that arrive before the receiver runs are merged.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear discards the pending notification, if there is one.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}
