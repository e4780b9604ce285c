// Package watch keeps the callbacks of a backend's Watch calls.
package watch

import "sync"

// Set holds callbacks by the name of their queue. The zero value is empty.
type Set struct {
	mu      sync.Mutex
	byQueue map[string]map[*func()]struct{}
}

// Add calls wake at once, for what was pushed just before, and then at each
// [Set.Wake] of the queue until remove has been called.
func (s *Set) Add(queue string, wake func()) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byQueue == nil {
		s.byQueue = map[string]map[*func()]struct{}{}
	}
	if s.byQueue[queue] == nil {
		s.byQueue[queue] = map[*func()]struct{}{}
	}
	s.byQueue[queue][&wake] = struct{}{}
	wake()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.byQueue[queue], &wake); len(s.byQueue[queue]) == 0 {
			delete(s.byQueue, queue)
		}
	}
}

// Wake calls the callbacks of one queue.
func (s *Set) Wake(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for wake := range s.byQueue[queue] {
		(*wake)()
	}
}

// WakeAll calls those of every queue.
func (s *Set) WakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, queue := range s.byQueue {
		for wake := range queue {
			(*wake)()
		}
	}
}
