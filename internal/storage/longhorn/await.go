package longhorn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// goal is how a volume has to be.
type goal struct {
	holding
	// copies is the number of healthy replicas on the nodes that stay.
	copies int
	// vacates means that Longhorn will then delete its replicas on the leaving nodes.
	vacates bool
	// whileAttached drops the goal if the volume is detached, as nothing is then built.
	whileAttached bool
}

func holdingsOf(goals []goal) (holdings []holding) {
	for _, one := range goals {
		holdings = append(holdings, one.holding)
	}
	return holdings
}

// left counts the replicas that are still to be built or deleted.
func (c *cluster) left(wanted goal, now holding) int {
	if wanted.whileAttached && !now.attached() {
		return 0
	}
	left := max(0, wanted.copies-now.copies(c.serves))
	if wanted.vacates {
		left += now.copies(c.empties)
	}
	return left
}

// empties is a node that leaves, and whose replicas can still be copied.
func (c *cluster) empties(name string) bool { return c.leaves(name) && !c.lost(name) }

func (c *cluster) await(ctx context.Context, what string, goals []goal, backingImagesToo bool) error {
	wanted := map[string]goal{}
	for _, one := range goals {
		wanted[one.Name] = one
	}
	return c.AwaitMove(ctx, what, func(ctx context.Context) (int64, error) {
		now, err := c.again(ctx)
		if err != nil {
			return -1, err
		}
		return now.outstanding(wanted, backingImagesToo)
	})
}

// outstanding measures in hundredths of a replica, so that a long rebuild counts as advancing.
func (c *cluster) outstanding(goals map[string]goal, backingImagesToo bool) (amount int64, err error) {
	var unfinished []string
	for _, held := range c.holdings {
		if left := c.left(goals[held.Name], held); left > 0 {
			amount += max(1, 100*int64(left)-c.progress(held))
			unfinished = append(unfinished, c.shortfall(goals[held.Name], held))
		}
	}
	if images := c.backingImagesLeft(); backingImagesToo && len(images) > 0 {
		amount += 100 * int64(len(images))
		unfinished = append(unfinished, "backing image "+listed(images)+" has not moved")
	}
	if len(unfinished) == 0 {
		return 0, nil
	}
	return amount, errors.New(strings.Join(unfinished, "; "))
}

func (c *cluster) progress(held holding) (percent int64) {
	for _, one := range c.engines {
		for _, status := range one.Status.RebuildStatus {
			if one.Spec.VolumeName == held.Name && status.IsRebuilding {
				percent += status.Progress
			}
		}
	}
	return percent
}

func (c *cluster) shortfall(wanted goal, now holding) string {
	text := fmt.Sprintf("volume %s has %d of %s on the nodes that stay", now, now.copies(c.serves), counted(wanted.copies, "healthy replica"))
	if wanted.vacates && now.copies(c.empties) > 0 {
		text += fmt.Sprintf(", and %d yet to leave", now.copies(c.empties))
	}
	if scheduled := now.Status.Conditions.get("Scheduled"); scheduled.Status == "False" {
		text += " (" + scheduled.Message + ")"
	}
	return text
}

func (c *cluster) backingImagesLeft() (names []string) {
	for _, record := range c.nodes {
		for _, status := range record.Status.DiskStatus {
			if c.empties(record.Name) {
				names = slices.AppendSeq(names, maps.Keys(status.ScheduledBackingImage))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
