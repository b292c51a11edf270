// Package lock keeps two runs from changing one cluster at once. It needs only SSH.
package lock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/ssh"
)

const (
	heartbeatInterval = 5 * time.Second
	releaseLimit      = 2 * time.Second
	statusHeld        = 75
)

// hold keeps the lock until its input ends or falls silent for 30 s. The short wait lets a run that
// was just killed let go. The holder deletes the file, so a waiter checks that its own is still there.
const hold = `f=/run/slipway.lock
until exec 9>>$f && { flock -w 2 -E 75 9 || { s=$?; cat $f >&2; exit $s; }; } && [ /proc/self/fd/9 -ef $f ]; do :; done
printf '%s\n' "$1" >$f
echo held
while timeout 30 sh -c 'read -r beat' 9>&-; do :; done
rm -f $f`

// ErrLost is the cause with which a run is cancelled when its lock is gone.
var ErrLost = errors.New("lost the cluster's lock, because the connections to the masters ended")

// Cluster is one run's hold on the masters.
type Cluster struct {
	holder string
	lost   context.CancelCauseFunc
	ended  sync.WaitGroup

	mu         sync.Mutex
	heartbeats []*io.PipeWriter
	dropped    int
	released   bool
}

// New holds nothing yet. lost is called if most of what Take took is gone before Release.
func New(lost context.CancelCauseFunc) *Cluster {
	name := fmt.Sprint("user ", os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	machine, _ := os.Hostname()
	holder := fmt.Sprintf("%s@%s (process %d, since %s)", name, machine, os.Getpid(), time.Now().Format(time.RFC3339))
	return &Cluster{holder: holder, lost: lost}
}

// Take locks one master. Callers go in address order, so that of two rivals one wins.
func (c *Cluster) Take(ctx context.Context, master *ssh.Client) error {
	beats, heartbeat := io.Pipe()
	held := &firstWrite{seen: make(chan struct{})}
	result := make(chan error, 1)
	c.ended.Go(func() {
		// The lock must outlast a cancelled run's clean-up.
		result <- master.Run(context.WithoutCancel(ctx), ssh.Command{Args: ssh.Script(hold, c.holder), Stdin: beats, Stdout: held, Unlimited: true})
		beats.Close()
	})
	select {
	case <-ctx.Done():
		heartbeat.Close()
		return context.Cause(ctx)
	case err := <-result:
		if failure, ok := errors.AsType[*ssh.CommandError](err); ok && failure.Status == statusHeld {
			// Login scripts and sudo may have printed lines before it.
			holder := failure.Output[strings.LastIndex(failure.Output, "\n")+1:]
			return fault.Refused("the cluster is locked by %s; wait for that run to end", holder)
		}
		return fmt.Errorf("taking the lock: %w", err)
	case <-held.seen:
	}
	c.mu.Lock()
	c.heartbeats = append(c.heartbeats, heartbeat)
	c.mu.Unlock()
	go c.beat(heartbeat, result)
	return nil
}

func (c *Cluster) beat(heartbeat io.Writer, ended <-chan error) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = heartbeat.Write([]byte("\n"))
		case <-ended:
			c.mu.Lock()
			defer c.mu.Unlock()
			c.dropped++
			if !c.released && 2*c.dropped >= len(c.heartbeats) {
				c.lost(ErrLost)
			}
			return
		}
	}
}

// Release lets go on every master. One that does not answer lets go by itself.
func (c *Cluster) Release() {
	c.mu.Lock()
	c.released = true
	for _, heartbeat := range c.heartbeats {
		heartbeat.Close()
	}
	c.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		c.ended.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(releaseLimit):
	}
}

// firstWrite closes seen when something is written to it.
type firstWrite struct {
	once sync.Once
	seen chan struct{}
}

func (f *firstWrite) Write(p []byte) (int, error) {
	if len(bytes.TrimSpace(p)) > 0 {
		f.once.Do(func() { close(f.seen) })
	}
	return len(p), nil
}
