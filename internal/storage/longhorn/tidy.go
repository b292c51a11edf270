package longhorn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// tidyNodes clears up after removals: those that were finished, and those that were given up.
func (c *cluster) tidyNodes(plan *storage.Plan) {
	for _, record := range c.nodes {
		name, gone := record.Name, c.kubeNode(record.Name) == nil
		switch {
		case c.returns(&record):
			plan.Act(func(ctx context.Context) error { return c.putBack(ctx, name) }, "put %s back into use in longhorn, as it is not leaving", name)
		case !gone && (!record.reinstalled() || !c.serves(name)):
		case len(c.awaitingNodes(c.stranded(name))) > 0:
			plan.Warn("longhorn keeps the former node %s, as the other copies of %s are on nodes that are down", name, describe(c.awaitingNodes(c.stranded(name))))
		case len(c.stranded(name)) > 0:
			plan.Warn("the last copy of %s was on the former node %s: restore from a backup, and delete those volumes", describe(c.stranded(name)), name)
		case slices.ContainsFunc(c.engines, func(one engine) bool { return one.Spec.NodeID == name }):
			plan.Warn("a volume is still attached to the former node %s, which longhorn keeps until a later apply", name)
		default:
			plan.Act(func(ctx context.Context) error { return c.forget(ctx, name) }, "remove the former node %s from longhorn", name)
		}
	}
}

func (c *cluster) forget(ctx context.Context, name string) error {
	var outOfUse nodeChange
	if record := c.node(name); record.Spec.AllowScheduling {
		if err := c.changeNode(ctx, name, outOfUse); err != nil {
			return err
		}
	}
	if err := c.clear(ctx, name); err != nil {
		return err
	}
	// Longhorn refuses until it has noticed that the node and its replicas are gone.
	return c.Wait.For(ctx, "longhorn to let go of node "+name, func(ctx context.Context) error {
		if err := nodes.Delete(ctx, c.API, c.namespace, name); err != nil {
			return err
		}
		record, err := nodes.Get(ctx, c.API, c.namespace, name)
		if record != nil {
			return errors.New("it is being deleted")
		}
		return err
	})
}

// clear deletes the replicas of a node whose disks are gone.
func (c *cluster) clear(ctx context.Context, name string) error {
	return c.discard(ctx, func(now *cluster) (found []replica) {
		if len(now.stranded(name)) == 0 {
			for _, held := range now.holdings {
				found = append(found, now.spare(held, func(one replica) bool { return one.Spec.NodeID == name })...)
			}
		}
		return found
	})
}

// discard chooses from a new reading, so that it never acts on a copy that has become the last since the plan.
func (c *cluster) discard(ctx context.Context, choose func(*cluster) []replica) error {
	return c.Wait.For(ctx, "longhorn to delete replicas", func(ctx context.Context) error {
		now, err := c.again(ctx)
		if err != nil {
			return err
		}
		for _, one := range choose(now) {
			if err := replicas.Delete(ctx, c.API, c.namespace, one.Name); err != nil {
				return err
			}
		}
		return nil
	})
}

// putBack takes Slipway's eviction request back, once Longhorn has looked at the node's disks.
func (c *cluster) putBack(ctx context.Context, name string) error {
	record, err := c.awaitNode(ctx, name, func(record *node) error {
		if record.Annotations[deadAnnotation] != "" {
			return record.unreported()
		}
		return nil
	})
	if record == nil || !c.returns(record) {
		return err
	}
	var change nodeChange
	change.Metadata.Annotations = map[string]*string{evictedAnnotation: nil, deadAnnotation: nil}
	change.Spec.AllowScheduling = record.Annotations[evictedAnnotation] == "true"
	if record.reinstalled() {
		if change.Spec.Disks, err = c.retireDisks(ctx, record); err != nil {
			return err
		}
	}
	return c.changeNode(ctx, name, change)
}

// retireDisks makes a reinstalled node's disks fit to be deleted, and returns the change that puts new ones in
// their place. Longhorn knows a disk by a file on it, and never uses one again that has lost the file.
func (c *cluster) retireDisks(ctx context.Context, record *node) (map[string]*disk, error) {
	var retire nodeChange
	retire.Spec.EvictionRequested, retire.Spec.Disks = true, map[string]*disk{}
	renewal := map[string]*disk{}
	for name, old := range record.Spec.Disks {
		if record.Status.DiskStatus[name].Conditions.get("Ready").Reason == "DiskFilesystemChanged" {
			fresh := old
			old.AllowScheduling, fresh.AllowScheduling = false, true
			retire.Spec.Disks[name], renewal[name], renewal[fmt.Sprintf("disk-%d-%d", record.Generation, len(renewal))] = &old, nil, &fresh
		}
	}
	if err := c.changeNode(ctx, record.Name, retire); err != nil {
		return nil, err
	}
	if err := c.clear(ctx, record.Name); err != nil {
		return nil, err
	}
	_, err := c.awaitNode(ctx, record.Name, func(record *node) error {
		for name := range retire.Spec.Disks {
			if record.Status.DiskStatus[name].StorageScheduled > 0 {
				return fmt.Errorf("its former disk %s still has replicas", name)
			}
		}
		return nil
	})
	return renewal, err
}

// awaitNode returns nil if the node is deleted meanwhile.
func (c *cluster) awaitNode(ctx context.Context, name string, holds func(*node) error) (record *node, err error) {
	err = c.Wait.For(ctx, "longhorn's node "+name, func(ctx context.Context) (err error) {
		if record, err = nodes.Get(ctx, c.API, c.namespace, name); record == nil {
			return err
		}
		return holds(record)
	})
	if err != nil {
		return nil, err
	}
	return record, nil
}
