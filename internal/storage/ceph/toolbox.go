package ceph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A ceph command whose manager is away waits for good.
const commandLimit = time.Minute

var errNoToolbox = errors.New("there is no Deployment " + toolboxName + " in which to run ceph")

// ceph runs a command in Rook's toolbox, which holds the keys.
func (r *rook) ceph(ctx context.Context, args ...string) ([]byte, error) {
	if r.toolbox == nil && !r.ours() {
		return nil, errNoToolbox
	}
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	output, err := r.site.Exec(ctx, r.namespace, "deployment/"+toolboxName, slices.Concat([]string{"ceph", "--connect-timeout=10", "--format=json"}, args)...)
	if err != nil {
		return nil, fmt.Errorf("`ceph %s`: %w", strings.Join(args, " "), err)
	}
	return output, nil
}

func ask[T any](ctx context.Context, r *rook, args ...string) (answer T, err error) {
	output, err := r.ceph(ctx, args...)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(output, &answer); err != nil {
		return answer, fmt.Errorf("the answer to `ceph %s`: %w", strings.Join(args, " "), err)
	}
	return answer, nil
}

// tell makes a change that may be repeated, and outlasts an election or a move of the toolbox.
func (r *rook) tell(ctx context.Context, args ...string) error {
	return r.site.Wait.For(ctx, "Ceph", func(ctx context.Context) error {
		_, err := r.ceph(ctx, args...)
		return err
	})
}

// cephStatus is from `ceph status`.
type cephStatus struct {
	Health struct {
		Checks map[string]struct {
			Severity string
			Summary  struct{ Message string }
			Muted    bool
		}
	}
	PGMap struct {
		Misplaced      int64 `json:"misplaced_objects"`
		Degraded       int64 `json:"degraded_objects"`
		RecoveringRate int64 `json:"recovering_bytes_per_sec"`
		RecoveringKeys int64 `json:"recovering_keys_per_sec"`
	}
}

// osdUsage is from `ceph osd df`.
type osdUsage struct {
	Nodes []struct {
		ID      int
		KB, PGs int64
	}
}

// placementGroup is from `ceph pg dump pgs_brief`.
type placementGroup struct {
	ID         string `json:"pgid"`
	State      string
	Up, Acting []int
}

func (g placementGroup) of(p pool) bool { return strings.HasPrefix(g.ID, fmt.Sprint(p.ID, ".")) }

func (g placementGroup) is(states ...string) bool {
	return slices.ContainsFunc(strings.Split(g.State, "+"), func(state string) bool { return slices.Contains(states, state) })
}

func (g placementGroup) unreadable() bool {
	return g.is("down", "incomplete", "unknown", "recovery_unfound", "backfill_unfound")
}

func (r *rook) placementGroups(ctx context.Context) ([]placementGroup, error) {
	dump, err := ask[struct {
		Ready  bool             `json:"pg_ready"`
		Groups []placementGroup `json:"pg_stats"`
	}](ctx, r, "pg", "dump", "pgs_brief")
	if err == nil && !dump.Ready {
		err = errors.New("the manager has yet to hear from the OSDs")
	}
	return dump.Groups, err
}
