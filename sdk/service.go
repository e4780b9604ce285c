package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hostler-dev/hostler/sdk/internal/options"
	"github.com/hostler-dev/hostler/sdk/internal/schema"
	"github.com/hostler-dev/hostler/sdk/protocol"
	"github.com/hostler-dev/hostler/sdk/protocol/journal"
)

// jobsPerProcessLimit applies to a plugin that declares no lower one.
const jobsPerProcessLimit = 10_000

// service answers the host's three calls for one executor.
type service struct {
	protocol.UnimplementedExecutorServer
	executor Executor
	options  options.Options
	// connected is called at each call from the host, and lost when its stream breaks.
	connected, lost func()

	mu sync.Mutex
	// ready is the configuration, from a successful start until Run takes it.
	ready *protocol.Configuration
	// stop ends Start's context.
	stop context.CancelFunc
}

func (s *service) Describe(context.Context, *protocol.DescribeRequest) (*protocol.Description, error) {
	s.connected()
	settings, err := schema.Describe(s.executor)
	if err != nil {
		return nil, err
	}
	description := &protocol.Description{
		Settings:              settings,
		Windows:               true,
		Summary:               s.options.Summary,
		DefaultJobsPerProcess: uint32(max(s.options.DefaultJobsPerProcess, 0)),
		MaxJobsPerProcess:     uint32(cmp.Or(max(s.options.MaxJobsPerProcess, 0), jobsPerProcessLimit)),
		DefaultKillMemory:     uint64(max(s.options.DefaultKillMemory, 0)),
		CancelBeforeShutdown:  s.options.CancelBeforeShutdown,
	}
	if mux, ok := s.executor.(interface{ Kinds() []string }); ok {
		description.Kinds = mux.Kinds()
	}
	return description, nil
}

func (s *service) Configure(ctx context.Context, config *protocol.Configuration) (*protocol.Problems, error) {
	s.connected()
	found, err := schema.Apply(s.executor, config.GetSettings())
	if err != nil {
		return nil, err
	}
	if setter, ok := s.executor.(InfoSetter); ok {
		setter.SetInfo(Info{
			Name:           config.GetExecutor(),
			Targets:        config.GetTargets(),
			JobsPerProcess: max(int(config.GetJobsPerProcess()), 1),
		})
	}
	if validator, ok := s.executor.(Validator); ok && len(found) == 0 {
		found = problems(validator.Validate())
	}
	if len(found) > 0 || config.GetCheckOnly() {
		return &protocol.Problems{Problems: found}, nil
	}
	return &protocol.Problems{}, s.start(ctx, config)
}

// start calls Start with a context that outlives the call, unless the host gives up on it.
func (s *service) start(call context.Context, config *protocol.Configuration) error {
	life, stop := context.WithCancel(context.Background())
	defer context.AfterFunc(call, stop)()
	if starter, ok := s.executor.(Starter); ok {
		if err := starter.Start(life); err != nil {
			stop()
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready, s.stop = config, stop
	return nil
}

func (s *service) Run(stream protocol.Executor_RunServer) error {
	config := s.takeReady()
	if config == nil {
		return errors.New("the host must call Run once, after a successful Configure")
	}
	session := &session{
		executor: s.executor,
		targets:  config.GetTargets(),
		scratch:  config.GetScratch(),
		outbox:   newOutbox(stream),
		draining: make(chan struct{}),
	}
	var jobs scheduler
	switch {
	case config.GetJobsPerProcess() > 1:
		jobs = newShared(session)
	case config.GetJournal() == "":
		jobs = newSerial(session, nil)
	default:
		writer, err := journal.Open(config.GetJournal())
		if err != nil {
			return errors.Join(err, s.close())
		}
		defer writer.Close()
		jobs = newSerial(session, writer)
	}
	err := session.serve(stream, jobs, s.lost)
	return errors.Join(err, s.close())
}

// takeReady makes its caller the one to close the executor, unless it returns nil.
func (s *service) takeReady() *protocol.Configuration {
	s.mu.Lock()
	defer s.mu.Unlock()
	config := s.ready
	s.ready = nil
	return config
}

func (s *service) close() error {
	s.stop()
	if closer, ok := s.executor.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			return fmt.Errorf("close the executor: %w", err)
		}
	}
	return nil
}
