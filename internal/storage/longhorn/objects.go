package longhorn

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/kube"
)

const apiVersion = "longhorn.io/v1beta2"

var (
	nodes         = kube.Kind[node]{APIVersion: apiVersion, Name: "Node", Plural: "nodes"}
	volumes       = kube.Kind[volume]{APIVersion: apiVersion, Name: "Volume", Plural: "volumes"}
	replicas      = kube.Kind[replica]{APIVersion: apiVersion, Name: "Replica", Plural: "replicas"}
	engines       = kube.Kind[engine]{APIVersion: apiVersion, Name: "Engine", Plural: "engines"}
	settings      = kube.Kind[setting]{APIVersion: apiVersion, Name: "Setting", Plural: "settings"}
	recurringJobs = kube.Kind[recurringJob]{APIVersion: apiVersion, Name: "RecurringJob", Plural: "recurringjobs"}
	backupTargets = kube.Kind[backupTarget]{APIVersion: apiVersion, Name: "BackupTarget", Plural: "backuptargets"}
)

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type conditions []condition

// get gives the zero condition for one that has not been reported.
func (c conditions) get(name string) condition {
	if i := slices.IndexFunc(c, func(other condition) bool { return other.Type == name }); i >= 0 {
		return c[i]
	}
	return condition{}
}

func (c conditions) schedulable() bool { return c.get("Schedulable").Status == "True" }

type node struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		AllowScheduling   bool            `json:"allowScheduling"`
		EvictionRequested bool            `json:"evictionRequested"`
		Disks             map[string]disk `json:"disks,omitempty"`
		Tags              []string        `json:"tags,omitempty"`
	} `json:"spec"`
	Status struct {
		Conditions conditions            `json:"conditions"`
		DiskStatus map[string]diskStatus `json:"diskStatus"`
	} `json:"status"`
}

type disk struct {
	Path            string   `json:"path"`
	Type            string   `json:"diskType,omitempty"`
	Driver          string   `json:"diskDriver,omitempty"`
	AllowScheduling bool     `json:"allowScheduling"`
	StorageReserved int64    `json:"storageReserved"`
	Tags            []string `json:"tags,omitempty"`
}

type diskStatus struct {
	Conditions            conditions       `json:"conditions"`
	StorageAvailable      int64            `json:"storageAvailable"`
	StorageMaximum        int64            `json:"storageMaximum"`
	StorageScheduled      int64            `json:"storageScheduled"`
	ScheduledBackingImage map[string]int64 `json:"scheduledBackingImage"`
}

type volume struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size             int64    `json:"size,string,omitempty"`
		NumberOfReplicas int      `json:"numberOfReplicas"`
		DataLocality     string   `json:"dataLocality,omitempty"`
		DataEngine       string   `json:"dataEngine,omitempty"`
		NodeSelector     []string `json:"nodeSelector,omitempty"`
		DiskSelector     []string `json:"diskSelector,omitempty"`
	} `json:"spec"`
	Status struct {
		State      string     `json:"state"`
		Robustness string     `json:"robustness"`
		ActualSize int64      `json:"actualSize"`
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

type replica struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		VolumeName    string `json:"volumeName"`
		NodeID        string `json:"nodeID"`
		Active        bool   `json:"active"`
		HealthyAt     string `json:"healthyAt"`
		LastHealthyAt string `json:"lastHealthyAt"`
		FailedAt      string `json:"failedAt"`
	} `json:"spec"`
}

// healthy is a whole and current copy, as far as Longhorn knows: it does not look while a volume is detached.
func (r replica) healthy() bool {
	return r.Spec.Active && r.Spec.HealthyAt != "" && r.Spec.FailedAt == "" && r.DeletionTimestamp == nil
}

// written is a replica that has been whole at some time, and from which a faulted volume might be salvaged.
func (r replica) written() bool { return r.Spec.HealthyAt != "" || r.Spec.LastHealthyAt != "" }

type engine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		VolumeName string `json:"volumeName"`
		NodeID     string `json:"nodeID"`
	} `json:"spec"`
	Status struct {
		RebuildStatus map[string]rebuild `json:"rebuildStatus"`
	} `json:"status"`
}

type rebuild struct {
	IsRebuilding bool  `json:"isRebuilding"`
	Progress     int64 `json:"progress"`
}

type setting struct {
	metav1.ObjectMeta `json:"metadata"`
	Value             string `json:"value"`
}

type recurringJob struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Name        string   `json:"name"`
		Task        string   `json:"task"`
		Cron        string   `json:"cron"`
		Retain      int      `json:"retain"`
		Concurrency int      `json:"concurrency"`
		Groups      []string `json:"groups"`
	} `json:"spec"`
}

type backupTarget struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		URL             string      `json:"backupTargetURL"`
		Secret          string      `json:"credentialSecret"`
		SyncRequestedAt metav1.Time `json:"syncRequestedAt,omitzero"`
	} `json:"spec"`
	Status struct {
		Available    bool        `json:"available"`
		Conditions   conditions  `json:"conditions"`
		LastSyncedAt metav1.Time `json:"lastSyncedAt,omitzero"`
	} `json:"status"`
}
