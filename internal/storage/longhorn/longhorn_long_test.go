//go:build linux && long

package longhorn

import "testing"

func TestInstallationSettingsAndBackups(t *testing.T) {
	runScenarios(t, "1.12.1", installScenarios, syncScenarios, backupScenarios)
}

func TestWithTheCRDsOfAnEarlierVersion(t *testing.T) {
	runScenarios(t, "1.9.1", formatScenarios)
}
