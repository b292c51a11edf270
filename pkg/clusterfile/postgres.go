package clusterfile

import "k8s.io/apimachinery/pkg/api/resource"

// Postgres is a Postgres document: one replicated database server.
type Postgres struct {
	Name, Namespace string
	Instances       int
	// Size is each instance's volume.
	Size resource.Quantity
	// StorageClass is empty for the cluster's default.
	StorageClass string
	// Image is empty for the one that the database has, or else the one in the operator's bundle.
	Image string
	// Database is created with Owner as its user.
	Database, Owner string
	// CPU and Memory are each instance's request and limit. Zero sets none.
	CPU, Memory resource.Quantity
	// OperatorVersion is CloudNativePG's, like Storage.Version. All documents that give one agree.
	OperatorVersion string
}
