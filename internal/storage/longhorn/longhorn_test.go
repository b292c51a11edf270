//go:build linux

package longhorn

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube/kubetest"
)

type scenarios map[string]func(*testing.T, *world)

func runScenarios(t *testing.T, version string, groups ...scenarios) {
	crds := kubetest.Shared(t, "crds/longhorn-v"+version)
	api := kubetest.Start(t)
	for _, plural := range []string{"nodes", "volumes", "replicas", "engines", "settings", "recurringjobs", "backuptargets"} {
		kubetest.InstallCRDs(t, api, crds+"/"+plural+".longhorn.io.yaml")
	}
	serveWebhooks(t, api, version)
	for _, group := range groups {
		for name, scenario := range group {
			t.Run(name, func(t *testing.T) { scenario(t, newWorld(t, api, version)) })
		}
	}
}

func TestScalingAndRemoval(t *testing.T) {
	runScenarios(t, "1.12.1", formatScenarios, evacuateScenarios)
}

// formatScenarios between them write every kind of object.
var formatScenarios = scenarios{
	"replicas follow the nodes from one to four":          replicasFollowNodes,
	"going from three nodes to two lowers the counts":     threeToTwo,
	"backups are set up, checked, and dropped":            backupsComeAndGo,
	"a reinstalled node gets new disks, and its replicas": reinstalledNode,
}
