package protocol

import (
	"reflect"
	"strings"
	"testing"
)

// Hosts keep their records across releases, so the text must not change.
func TestARecordOfFormatOneIsRead(t *testing.T) {
	got, err := DecodeRecord([]byte(`{"version": 1, "cluster": "demo", "clusterID": "one", "role": "node", "stage": "joined", "agent": "sha256:a",
		"layers": ["sha256:b"], "services": [{"unit": "kubelet.service", "digest": "sha256:c"}],
		"files": [{"path": "/etc/f", "source": "sha256:b", "replaced": true}], "directories": ["/opt/d"],
		"trees": [{"path": "/etc/t", "kept": ["."], "linkedTo": "/data", "mounted": true}], "sysctls": [{"key": "k", "value": "0"}]}`))
	want := &Record{
		Version: 1, Owner: Owner{"demo", "one", "node"}, Stage: Joined, Agent: "sha256:a",
		Layers: []string{"sha256:b"}, Services: []ServiceRecord{{KubeletUnit, "sha256:c"}},
		Files: []FileRecord{{"/etc/f", "sha256:b", true}}, Directories: []string{"/opt/d"},
		Trees: []Tree{{Path: "/etc/t", Kept: []string{"."}, LinkedTo: "/data", Mounted: true}}, Sysctls: []Sysctl{{"k", "0"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestALaterOrDamagedRecordIsRefused(t *testing.T) {
	for text, says := range map[string]string{`{"version": 2}`: "use a newer slipway", `{"vers`: RecordPath} {
		if _, err := DecodeRecord([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
