package longhorn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/storage"
)

// These are on a Longhorn node whose eviction Slipway requested, and not the user.
const (
	// evictedAnnotation is whether the node allowed scheduling before.
	evictedAnnotation = "slipway.io/allowed-scheduling"
	// deadAnnotation means that a node of this name may come back with blank disks.
	deadAnnotation = "slipway.io/dead"
)

// nodeChange is a merge patch, in which a nil entry of a map deletes.
type nodeChange struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		AllowScheduling   bool             `json:"allowScheduling"`
		EvictionRequested bool             `json:"evictionRequested"`
		Disks             map[string]*disk `json:"disks,omitempty"`
	} `json:"spec"`
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// changeNode is retried, as Longhorn refuses any change to a node while it catches up with its disks.
func (c *cluster) changeNode(ctx context.Context, name string, change nodeChange) error {
	return c.Retry(ctx, "longhorn to accept the change to node "+name, func(ctx context.Context) error {
		return unlessGone(kube.Kind[nodeChange](nodes).Patch(ctx, c.API, c.namespace, name, &change))
	})
}

func (n *node) evictedByUs() bool { return n.Annotations[evictedAnnotation] != "" }

// requestEviction leaves a request of the user's as it is, so that it is never taken back.
func (c *cluster) requestEviction(plan *storage.Plan, leaving storage.Node) {
	record := c.node(leaving.Name)
	if record == nil || (record.Spec.EvictionRequested && (!record.evictedByUs() || !leaving.Dead || record.Annotations[deadAnnotation] != "")) {
		return
	}
	var change nodeChange
	change.Spec.EvictionRequested = true
	change.Metadata.Annotations = map[string]*string{}
	if !record.Spec.EvictionRequested {
		change.Metadata.Annotations[evictedAnnotation] = ptr.To(strconv.FormatBool(record.Spec.AllowScheduling))
	}
	if leaving.Dead {
		change.Metadata.Annotations[deadAnnotation] = ptr.To("true")
	}
	plan.Actions = append(plan.Actions, storage.Action{
		Detail: "take " + leaving.Name + " out of use in longhorn", Host: leaving.IP,
		Do: func(ctx context.Context) error { return c.changeNode(ctx, leaving.Name, change) },
	})
}

// stranded are the volumes that have a replica on a node, and no healthy one that can be read elsewhere.
func (c *cluster) stranded(name string) []holding {
	return slices.DeleteFunc(slices.Clone(c.holdings), func(held holding) bool {
		return !held.touches(named(name)) || held.blank() || held.copies(func(other string) bool { return other != name && c.readable(other) }) > 0
	})
}

// reinstalled is a node that was dead, and whose disks Longhorn has not recognised since.
func (n *node) reinstalled() bool {
	for _, status := range n.Status.DiskStatus {
		if status.Conditions.get("Ready").Reason == "DiskFilesystemChanged" {
			return n.Annotations[deadAnnotation] != ""
		}
	}
	return false
}

// returns is a node that Slipway took out of use, and can put back.
func (c *cluster) returns(record *node) bool {
	return record.evictedByUs() && c.serves(record.Name) && (!record.reinstalled() || len(c.stranded(record.Name)) == 0)
}

// unsettled says why Longhorn's word on a node that is up does not count yet.
func (c *cluster) unsettled(record *node) error {
	if record != nil && c.returns(record) {
		return errors.New("it is still out of use")
	}
	return record.unreported()
}

func (n *node) unreported() error {
	if n == nil {
		return errors.New("its manager has not started")
	}
	if ready := n.Status.Conditions.get("Ready"); ready.Status != "True" {
		return fmt.Errorf("it is not ready: %s", ready.Message)
	}
	if schedulable := n.Status.Conditions.get("Schedulable"); schedulable.Status == "" || schedulable.Reason == "KubernetesNodeCordoned" {
		return errors.New("it is not yet schedulable")
	}
	for name := range n.Spec.Disks {
		status := n.Status.DiskStatus[name].Conditions
		if status.get("Schedulable").Status == "" || status.get("Ready").Reason == "NodeNotReady" {
			return fmt.Errorf("disk %s has not been examined", name)
		}
	}
	return nil
}
