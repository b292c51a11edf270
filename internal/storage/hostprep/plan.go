package hostprep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/storage"
)

// Plan reads a node's host in one round trip. The host need not be claimed until the actions run.
// A node that has no Host gets an empty plan.
func Plan(ctx context.Context, node storage.Node, needs Needs) (storage.Plan, error) {
	if node.Host == nil {
		return storage.Plan{}, nil
	}
	found, err := look(ctx, node.Host.Conn, needs)
	if err != nil {
		return storage.Plan{}, err
	}
	return preparation{node, needs}.plan(found), nil
}

type preparation struct {
	node  storage.Node
	needs Needs
}

func (p preparation) plan(found survey) (plan storage.Plan) {
	if plan.Obstacles = p.obstacles(found); len(plan.Obstacles) > 0 {
		return plan
	}
	act := func(verb string, what []string, do func(context.Context, []string) error) {
		if len(what) > 0 {
			plan.Actions = append(plan.Actions, storage.Action{
				Detail: verb + " " + strings.Join(what, ", "), Host: p.node.IP,
				Do: func(ctx context.Context) error { return do(ctx, what) },
			})
		}
	}
	files := found.files(p.needs)
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	act("install", found.packages(p.needs), func(ctx context.Context, packages []string) error { return p.install(ctx, found.manager, packages) })
	act("write", paths, func(ctx context.Context, _ []string) error { return p.write(ctx, files) })
	act("load kernel module", slices.Concat(found.unloadedModules, found.unknownModules), p.load)
	act("enable and start", found.stoppedUnits, p.start)
	return plan
}

func (p preparation) obstacles(found survey) (obstacles []storage.Obstacle) {
	if found.manager == "" && len(found.missingPrograms) > 0 {
		obstacles = append(obstacles, storage.Obstacle{
			Host: p.node.IP, Check: "packages",
			Problem: fmt.Sprintf("%s needs %s, and the host has no apt, dnf or zypper", p.needs.Name, strings.Join(found.missingPrograms, ", ")),
			Remedy:  "install those programs by hand",
		})
	}
	if len(found.unknownModules) > 0 && found.moreModules == "" {
		remedy := "boot a kernel that has it, or choose another provider"
		if found.manager == "zypper" {
			remedy = "install kernel-default in place of kernel-default-base and reboot, or choose another provider"
		}
		obstacles = append(obstacles, storage.Obstacle{
			Host: p.node.IP, Check: "kernel-module", Remedy: remedy,
			Problem: fmt.Sprintf("%s needs the module %s, which the running kernel lacks", p.needs.Name, strings.Join(found.unknownModules, ", ")),
		})
	}
	return obstacles
}
