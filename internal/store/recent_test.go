package store

import (
	"strconv"
	"testing"
)

func TestRecentKeepsWhatIsUsedAndStaysBounded(t *testing.T) {
	var r recent
	const size = generationBytes / 10
	r.keep(&record{key: "used"})
	for i := range 100 {
		r.keep(&record{key: strconv.Itoa(i), bytes: size})
		if r.age(); r.find("used") == nil {
			t.Fatalf("a record in use was forgotten after %d others", i)
		}
	}
	if held := len(r.young) + len(r.old); held > 22 || r.find("0") != nil {
		t.Errorf("%d records are held", held)
	}
}
