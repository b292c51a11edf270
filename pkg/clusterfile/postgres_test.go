package clusterfile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

const everyPostgresField = withPostgres + `metadata: {name: db}
---
apiVersion: slipway/v1
kind: postgres
metadata: {Name: " db ", namespace: shop}
spec:
  instances: "1"
  size: 1.5Gi
  storageClass: fast
  image: registry.example.com:5000/postgresql:17.5-bookworm@sha256:0123abcd
  database: Orders
  cpu: .5
  memory: 1G
  operatorVersion: v1.30.2
`

// postgres puts its argument on line 10.
func postgres(fields string) string {
	return withPostgres + "metadata: {name: db}\nspec: {" + fields + "}\n"
}

func TestDatabasesAreReadInFileOrderWithTheirDefaults(t *testing.T) {
	c := parse(t, everyPostgresField)
	want := []clusterfile.Postgres{
		{Name: "db", Namespace: "default", Instances: 3, Size: resource.MustParse("10Gi"), Database: "app", Owner: "app"},
		{
			Name: "db", Namespace: "shop", Instances: 1, Size: resource.MustParse("1536Mi"), StorageClass: "fast",
			Image:    "registry.example.com:5000/postgresql:17.5-bookworm@sha256:0123abcd",
			Database: "Orders", Owner: "Orders", CPU: resource.MustParse("500m"), Memory: resource.MustParse("1G"), OperatorVersion: "1.30.2",
		},
	}
	if diff := cmp.Diff(want, c.Databases); diff != "" || c.Warnings != nil {
		t.Error(diff, c.Warnings)
	}
}

func TestSizesAreReadAsPeopleWriteThem(t *testing.T) {
	for typed, want := range map[string]string{
		"10gi": "10Gi", "10 GiB": "10Gi", "10GIB": "10Gi", "010Gi": "10Gi", "1024Mi": "1Gi", "1048576Ki": "1Gi", "0.5Ti": "512Gi",
		"1.1Gi": "1127Mi", "10G": "10G", "1.5G": "1500M", "1500k": "2Mi", "1Pi": "1Pi",
	} {
		if got := parse(t, postgres("size: "+typed)).Databases[0].Size.String(); got != want {
			t.Errorf("%s gave %s, want %s", typed, got, want)
		}
	}
}

func TestAnyAcceptedQuantityIsIdenticalAfterARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.StringMatching(`[2-9][0-9]{0,2}(\.[0-9]{1,9})?(Mi|Gi|Ti|M|G|T)`).Draw(t, "size")
		cpu := rapid.StringMatching(`[0-9]{1,2}(\.[0-9]{1,3})?|[0-9]{1,5}m`).Draw(t, "cpu")
		c := parse(t, postgres(fmt.Sprintf("size: %s, memory: %[1]s, cpu: %s", size, cpu)))
		written, err := c.Marshal()
		if again := parse(t, string(written)); err != nil || !reflect.DeepEqual(c.Databases, again.Databases) {
			t.Fatalf("got %v, %v; want %v", again.Databases, err, c.Databases)
		}
		got, asked := c.Databases[0], resource.MustParse(size)
		if extra := got.Size.Value() - asked.Value(); extra < 0 || extra >= 1<<20 || !got.CPU.Equal(resource.MustParse(cpu)) {
			t.Fatalf("got %v and %v", &got.Size, &got.CPU)
		}
	})
}

func TestEachPostgresMistakeGivesOneErrorWithItsLine(t *testing.T) {
	metadata := func(fields string) string { return withPostgres + "metadata: {" + fields + "}\n" }
	for _, c := range []struct{ file, want string }{
		{withPostgres, "f:8: a Postgres document needs metadata.name"},
		{withPostgres + "apiVersion: slipway/v2", "f:9: this version of Slipway cannot read Postgres in slipway/v2"},
		{metadata("name: [db]"), "f:9: metadata.name must be text, not a list"},
		{metadata("name: my_db"), `f:9: metadata.name "my_db" must be at most 50 lower-case letters`},
		{metadata("name: 1db"), `f:9: metadata.name "1db" must be`},
		{metadata("name: " + strings.Repeat("a", 51)), `f:9: metadata.name "aaa`},
		{metadata("name: db, namespace: Shop"), `f:9: metadata.namespace "Shop" must be`},
		{metadata("name: db, namespace: cnpg-system"), "f:9: metadata.namespace cnpg-system is reserved"},
		{metadata("name: db, namespace: kube-public"), "f:9: metadata.namespace kube-public is reserved"},
		{postgres("") + "---\nkind: Postgres\nmetadata: {name: db, namespace: default}", "f:13: Postgres default/db is already described on line 9"},
		{everyPostgresField + "---\nkind: Postgres\nmetadata: {name: b}\nspec: {operatorVersion: 1.29.0}", "f:26: spec.operatorVersion is 1.30.2 on line 22"},
		{postgres("operatorVersion: latest"), "f:10: spec.operatorVersion must be a release"},
		{postgres("instances: 0"), "f:10: spec.instances must be from 1 to 20"},
		{postgres("instances: 21"), "f:10: spec.instances must be from 1 to 20"},
		{postgres("instances: two"), "f:10: spec.instances must be a whole number"},
		{postgres("storageClass: Fast SSD"), `f:10: spec.storageClass "Fast SSD" must be the name of a StorageClass`},
		{postgres("image: postgres:latest"), `f:10: spec.image "postgres:latest" must have a tag that starts with PostgreSQL's version`},
		{postgres("image: registry:5000/postgres"), `f:10: spec.image "registry:5000/postgres" must have a tag`},
		{postgres("database: a b"), `f:10: spec.database "a b" must be at most 63`},
		{postgres("database: postgres"), "f:10: spec.database cannot be postgres"},
		{postgres("database: pg_shop"), "f:10: spec.owner cannot be pg_shop"},
		{postgres("owner: postgres"), "f:10: spec.owner cannot be postgres"},

		{postgres("size: 10"), "f:10: spec.size 10 needs a unit, such as Mi or Gi"},
		{postgres("size: 10GB"), `f:10: spec.size "10GB" is ambiguous; write 10Gi for powers of 1024, or 10G for powers of 1000`},
		{postgres("memory: 2g"), `f:10: spec.memory "2g" is ambiguous; write 2Gi`},
		{postgres("memory: 512m"), `f:10: spec.memory "512m" means thousandths of a byte to Kubernetes; write 512Mi`},
		{postgres(`size: "1,5Gi"`), "f:10: spec.size must be a number and a unit"},
		{postgres("size: -1Gi"), "f:10: spec.size must be a number and a unit"},
		{postgres("size: 1e999999999"), "f:10: spec.size must be a number and a unit"},
		{postgres("size: 0Gi"), "f:10: spec.size must be from 1Mi to 1Pi"},
		{postgres("size: 999999999999999999Pi"), "f:10: spec.size must be from 1Mi to 1Pi"},
		{postgres("cpu: 500M"), "f:10: spec.cpu must be a number of cores"},
		{postgres("cpu: 0.5m"), "f:10: spec.cpu must be from 1m to 512 cores, in steps of 1m"},
		{postgres("cpu: 1000"), "f:10: spec.cpu must be from 1m to 512 cores"},
	} {
		t.Run(c.want, func(t *testing.T) { checkPrefixes(t, refusal(t, c.file), c.want) })
	}
}

func TestAMistakeInOneDocumentHidesNoneInTheNext(t *testing.T) {
	checkPrefixes(t, refusal(t, withPostgres+"metadata: db\n---\nkind: Postgres\n"), "f:9: metadata must be a mapping", "f:11: a Postgres document needs metadata.name")
}

func TestTheDatabaseLimitIsExact(t *testing.T) {
	file := minimal
	for i := range 100 {
		file += fmt.Sprintf("---\nkind: Postgres\nmetadata: {name: db%d}\n", i)
	}
	if got := len(parse(t, file).Databases); got != 100 {
		t.Errorf("got %d databases", got)
	}
	checkPrefixes(t, refusal(t, file+"---\nkind: Postgres\n"), "f:308: a Clusterfile may have at most 100 Postgres documents")
}

func drawDatabases(t *rapid.T) (databases []clusterfile.Postgres) {
	words := rapid.SampledFrom([]string{"a", "yes", "n", "null", "true"})
	quantity := func(label string, choices ...string) resource.Quantity {
		return resource.MustParse(rapid.SampledFrom(choices).Draw(t, label))
	}
	operator := versions.Draw(t, "operator")
	for _, name := range rapid.SliceOfNDistinct(words, 0, 3, rapid.ID).Draw(t, "databases") {
		databases = append(databases, clusterfile.Postgres{
			Name: name, Namespace: words.Draw(t, "namespace"), Instances: rapid.IntRange(1, 20).Draw(t, "instances"),
			Size: quantity("size", "1Gi", "1500M"), CPU: quantity("cpu", "0", "2", "1500m"), Memory: quantity("memory", "0", "512Mi"),
			StorageClass: rapid.OneOf(rapid.Just(""), words).Draw(t, "class"), Image: rapid.SampledFrom([]string{"", "12:30"}).Draw(t, "image"),
			Database: words.Draw(t, "database"), Owner: rapid.SampledFrom([]string{"app", "0123", "Off"}).Draw(t, "owner"),
			OperatorVersion: rapid.SampledFrom([]string{"", operator}).Draw(t, "operator version"),
		})
	}
	return databases
}
