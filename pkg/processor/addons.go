package processor

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/ceph"
	"github.com/slipway-k8s/slipway/internal/storage/local"
	"github.com/slipway-k8s/slipway/internal/storage/longhorn"
	"github.com/slipway-k8s/slipway/internal/storage/postgres"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

var storageProviders = map[clusterfile.Provider]struct {
	open  func(*clusterfile.Storage) storage.Provider
	addon addon.Name
	class string
}{
	clusterfile.ProviderLocal:    {local.New, addon.LocalPath, local.Class},
	clusterfile.ProviderLonghorn: {longhorn.New, addon.Longhorn, longhorn.Class},
	clusterfile.ProviderCeph:     {ceph.New, addon.Rook, ceph.Class},
}

// part is a provider that the Clusterfile asks for.
type part struct {
	storage.Provider
	addon addon.Name
	// changed means that its documents differ from the recorded ones.
	changed bool
}

// documents are a Clusterfile's Storage and Postgres documents.
type documents struct {
	storage   *clusterfile.Storage
	databases []clusterfile.Postgres
}

func documentsOf(cluster *clusterfile.Cluster) documents {
	if cluster == nil {
		return documents{}
	}
	return documents{cluster.Storage, cluster.Databases}
}

func (d documents) addons() (names []addon.Name) {
	if d.storage != nil {
		names = append(names, storageProviders[d.storage.Provider].addon)
	}
	if len(d.databases) > 0 {
		names = append(names, addon.CloudNativePG)
	}
	return names
}

// without are those of d that other lacks.
func (d documents) without(other documents) documents {
	if other.storage != nil {
		d.storage = nil
	}
	d.databases = slices.DeleteFunc(slices.Clone(d.databases), func(database clusterfile.Postgres) bool {
		return slices.ContainsFunc(other.databases, func(kept clusterfile.Postgres) bool {
			return kept.Namespace == database.Namespace && kept.Name == database.Name
		})
	})
	return d
}

func (d documents) addTo(cluster *clusterfile.Cluster) {
	cluster.Storage, cluster.Databases = cmp.Or(cluster.Storage, d.storage), slices.Concat(cluster.Databases, d.databases)
}

// parts has the storage provider before the databases, which need its class.
func (s *situation) parts() (parts []part) {
	recorded := documentsOf(s.recorded)
	if spec := s.desired.Storage; spec != nil {
		known := storageProviders[spec.Provider]
		parts = append(parts, part{known.open(spec), known.addon, s.storageChanged()})
	}
	if databases := s.desired.Databases; len(databases) > 0 {
		same := len(databases) == len(recorded.databases) && !slices.ContainsFunc(databases, func(database clusterfile.Postgres) bool {
			return !slices.ContainsFunc(recorded.databases, func(old clusterfile.Postgres) bool { return equality.Semantic.DeepEqual(old, database) })
		})
		parts = append(parts, part{postgres.New(databases), addon.CloudNativePG, !same})
	}
	return parts
}

func (s *situation) storageChanged() bool {
	return s.desired.Storage != nil && (s.recorded == nil || !reflect.DeepEqual(s.desired.WithoutSecrets().Storage, s.recorded.WithoutSecrets().Storage))
}

// pending reports whether an add-on's last change failed or has yet to end.
func (s *situation) pending(name addon.Name) bool {
	return s.record != nil && slices.Contains(s.record.PendingAddons, string(name))
}

// setPending reports whether that was news.
func (s *situation) setPending(name addon.Name, pending bool) bool {
	was := s.pending(name)
	s.record.PendingAddons = slices.DeleteFunc(s.record.PendingAddons, func(other string) bool { return other == string(name) })
	if pending {
		s.record.PendingAddons = append(s.record.PendingAddons, string(name))
	}
	return was != pending
}

// everyHostNeedsStorage is true until a new or changed Storage document has reached all the hosts.
func (s *situation) everyHostNeedsStorage() bool {
	return s.desired.Storage != nil && (s.storageChanged() || s.pending(storageProviders[s.desired.Storage.Provider].addon))
}

// guards are asked about every removal, whatever the Clusterfile has. The databases come first, as they
// can copy their data by themselves, and the local volumes last, as nothing can.
func (s *situation) guards() []storage.Provider {
	guards := []storage.Provider{postgres.New(s.desired.Databases)}
	for _, name := range []clusterfile.Provider{clusterfile.ProviderLonghorn, clusterfile.ProviderCeph, clusterfile.ProviderLocal} {
		spec := cmp.Or(s.desired.Storage, s.dropped.storage)
		if spec != nil && spec.Provider != name {
			spec = nil
		}
		guards = append(guards, storageProviders[name].open(spec))
	}
	return guards
}
