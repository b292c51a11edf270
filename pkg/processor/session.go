package processor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/lock"
	"github.com/slipway-k8s/slipway/internal/runlog"
	"github.com/slipway-k8s/slipway/internal/ssh"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Target says how to find a cluster. One field is enough.
type Target struct {
	// Name finds a cluster that this home has applied before. With Master, it is checked if set.
	Name string
	// Cluster finds it through the hosts of its Clusterfile.
	Cluster *clusterfile.Cluster
	// Master finds it through one master, using Options.Login. Port 0 means the login's.
	Master netip.AddrPort
}

// session is one call's connections, lock and log, and what it has found through them.
type session struct {
	Options
	situation
	target Target
	home   state.Home
	log    *runlog.Log
	dialer ssh.Dialer
	logins map[clusterfile.SSH]*ssh.Login
	// lock is nil in a call that only reads.
	lock   *lock.Cluster
	locked map[netip.Addr]bool
	// bystanders stay connected to the end, as closing one may look like a lost lock.
	bystanders []*checker.Host

	// remembered is the home's copy of the cluster, with the secrets that were given inline.
	remembered   *clusterfile.Cluster
	rememberedID string
	access       checker.Access
	payload      payload
	installation installation
	// storageFailure is how the last storage step ended.
	storageFailure error

	emitting sync.Mutex
}

type intent bool

const (
	toRead   intent = false
	toChange intent = true
)

// inSession runs do with a session, and points a failure to the log.
func inSession(ctx context.Context, verb string, intent intent, target Target, options Options, do func(context.Context, *session) error) error {
	s, err := openSession(verb, target, options)
	if err != nil {
		return err
	}
	defer s.close()
	// client-go would print each request that is cancelled because another master answered first.
	ctx = logr.NewContext(ctx, logr.Discard())
	if intent == toChange {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		s.lock = lock.New(cancel)
		defer s.lock.Release()
	}
	if err = do(ctx, s); err == nil {
		return nil
	}
	s.log.WithError(err).Error("the run ended")
	if errors.Is(err, ErrBadInput) || errors.Is(err, ErrRefused) {
		return err
	}
	if intent == toChange {
		return fmt.Errorf("%w\nThe same command carries on from here. The full log is %s", err, s.log.Path())
	}
	return fmt.Errorf("%w\nThe full log is %s", err, s.log.Path())
}

func openSession(verb string, target Target, options Options) (*session, error) {
	home, err := state.OpenHome(options.Home)
	if err != nil {
		return nil, err
	}
	if target.Cluster != nil {
		target.Name, target.Cluster = target.Cluster.Name, withOwnAddress(withMissingSecrets(target.Cluster, options.Login))
	}
	s := &session{
		Options: options, target: target, home: home,
		situation: situation{hosts: map[netip.Addr]*checker.Host{}},
		logins:    map[clusterfile.SSH]*ssh.Login{},
		locked:    map[netip.Addr]bool{},
	}
	if target.Name != "" {
		if s.rememberedID, s.remembered, err = home.Recall(target.Name); err != nil {
			return nil, err
		}
	}
	if target.Cluster == nil && s.remembered == nil && !target.Master.IsValid() {
		return nil, fault.BadInput("no cluster named %q is known here (known: %q); find it with -f Clusterfile, or --from a master's address",
			target.Name, home.ClusterNames())
	}
	knownHosts, err := ssh.OpenKnownHosts(home.KnownHosts())
	if err != nil {
		return nil, err
	}
	if s.log, err = runlog.Open(home.LogDir(), verb); err != nil {
		return nil, err
	}
	if options.Debug != nil {
		s.log.SetOutput(io.MultiWriter(s.log.Out, options.Debug))
	}
	s.dialer = ssh.Dialer{KnownHosts: knownHosts, Log: s.log, ConnectLimit: options.connectLimit(), CommandLimit: options.commandLimit()}
	return s, nil
}

func (s *session) close() {
	for _, host := range append(s.sortedHosts(), s.bystanders...) {
		if host.Conn != nil {
			host.Conn.Close()
		}
	}
	s.log.Close()
}

func (s *session) emit(event Event) {
	s.emitting.Lock()
	defer s.emitting.Unlock()
	event.Time = time.Now()
	// What a user's command prints may be secret.
	if event.Type != EventProgress && event.Type != EventOutput {
		entry := s.log.WithFields(logrus.Fields{"event": event.Type, "step": event.Step, "host": event.Host})
		if event.Plan != nil {
			entry = entry.WithField("plan", fmt.Sprintf("%+v", *event.Plan))
		}
		entry.Info(event.Message)
	}
	if s.Events != nil {
		s.Events(event)
	}
}

func (s *session) note(format string, args ...any) {
	s.emit(Event{Type: EventNote, Message: fmt.Sprintf(format, args...)})
}

// check narrates the reading that precedes a plan.
func (s *session) check(ctx context.Context, read func(context.Context) error) error {
	var failure error
	_ = narrate(ctx, "check", &task{}, func(ctx context.Context, _ *task) error {
		failure = read(ctx)
		return failure
	}, s.emit)
	return failure
}

// approve shows the plan, and returns nil if it may be carried out.
func (s *session) approve(plan *Plan) error {
	s.emit(Event{Type: EventPlan, Plan: plan})
	if err := plan.Err(); err != nil {
		return err
	}
	if plan.NeedsConfirmation && (s.Confirm == nil || !s.Confirm(plan)) {
		return fault.Refused("not confirmed%s; --yes confirms without a question", unchanged)
	}
	return nil
}
