package beanstalkd

import "sync"

// workerPool runs each task at once, on an idle goroutine if it has one. A new goroutine
// would grow its stack inside go-beanstalk, which is a large part of a command's CPU time.
// The zero value is ready to use, by one goroutine.
type workerPool struct {
	tasks   chan func()
	workers sync.WaitGroup
}

func (p *workerPool) start(task func()) {
	if p.tasks == nil {
		p.tasks = make(chan func())
	}
	select {
	case p.tasks <- task:
	default:
		tasks := p.tasks
		p.workers.Go(func() {
			task()
			for task := range tasks {
				task()
			}
		})
	}
}

// stop waits for the tasks and ends the goroutines. The pool can be used again.
func (p *workerPool) stop() {
	if p.tasks != nil {
		close(p.tasks)
		p.workers.Wait()
		p.tasks = nil
	}
}
