package semantic

import (
	"math"
	"slices"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
)

// Vocabulary is the stored form of what is known about tasks and the services
// that they call for. An encoder alone does not know that a trip needs a hotel.
type Vocabulary struct {
	Tasks, Services []Packed
	// Needs lists, for each task, the indexes of the services that serve it.
	Needs [][]int
	// Goods and GoodsBias score a text, as log odds, for being merchandise or a
	// transaction rather than information or a tool.
	Goods     encoder.Vector
	GoodsBias float64
}

// Packed is a direction in a byte for each dimension.
type Packed []byte

// Pack rounds a vector.
func Pack(v encoder.Vector) Packed {
	scale := math.MaxInt8 / float64(max(slices.Max(v), -slices.Min(v)))
	packed := make(Packed, len(v))
	for i, x := range v {
		packed[i] = byte(math.Round(float64(x)*scale) - math.MinInt8)
	}
	return packed
}

func (p Packed) unpack() encoder.Vector {
	v := make(encoder.Vector, len(p))
	for i, x := range p {
		v[i] = float32(x) + math.MinInt8
	}
	return v.Normalize()
}

// side is the tasks or the services of a vocabulary.
type side struct {
	table *encoder.Table
	mean  encoder.Vector
	// partners holds, for each entry, the mean direction of those linked to it.
	partners []encoder.Vector
}

// knowledge is a Vocabulary ready for use.
type knowledge struct {
	tasks, services side
	needs           [][]int
	goods           encoder.Vector
	goodsBias       float64
}

func newKnowledge(v *Vocabulary) *knowledge {
	k := &knowledge{needs: v.Needs, goods: v.Goods, goodsBias: v.GoodsBias}
	tasks, services := k.tasks.load(v.Tasks), k.services.load(v.Services)
	for task, needs := range v.Needs {
		for _, service := range needs {
			k.tasks.partners[task].Add(services[service], 1)
			k.services.partners[service].Add(tasks[task], 1)
		}
	}
	for _, partner := range slices.Concat(k.tasks.partners, k.services.partners) {
		partner.Normalize()
	}
	return k
}

func (s *side) load(packed []Packed) []encoder.Vector {
	vectors := make([]encoder.Vector, len(packed))
	s.mean = make(encoder.Vector, encoder.Width)
	for i := range packed {
		vectors[i] = packed[i].unpack()
		s.mean.Add(vectors[i], 1/float64(len(packed)))
		s.partners = append(s.partners, make(encoder.Vector, encoder.Width))
	}
	s.table = encoder.NewTable(vectors)
	return vectors
}

// centre takes from a vector what all texts of this side share.
func (s *side) centre(v encoder.Vector) encoder.Vector { return combine(v, s.mean, -1) }

// meaning is a text's place among the known tasks and services.
type meaning struct {
	// plain is the encoder's vector, and centred the same less what all texts of its side share.
	plain, centred encoder.Vector
	// partner is where the other side lies for texts like this: the services that
	// such tasks need, or the tasks that such services serve. joint adds centred.
	partner, joint encoder.Vector
	// services weighs each known service: by need for a task, by likeness for a purchase.
	services encoder.Vector
	// familiar is the similarity of the nearest known text.
	familiar float64
	// usual and spread describe its similarity to all the texts of the other
	// side: a vague text is somewhat close to everything.
	usual, spread float64
}

// unusual is how far a similarity stands out for this text, in standard deviations.
func (m *meaning) unusual(similarity float64) float64 { return (similarity - m.usual) / m.spread }

func (k *knowledge) ofTask(v encoder.Vector) meaning {
	m, weights := place(v, &k.tasks, &k.services)
	m.services = make(encoder.Vector, len(k.services.partners))
	for task, needs := range k.needs {
		for _, service := range needs {
			m.services[service] += weights[task] / float32(math.Sqrt(float64(len(needs))))
		}
	}
	return m
}

func (k *knowledge) ofPurchase(v encoder.Vector) meaning {
	m, weights := place(v, &k.services, &k.tasks)
	m.services = weights
	return m
}

// place also returns how much each entry of the text's own side resembles it; the weights sum to one.
func place(v encoder.Vector, own, other *side) (meaning, encoder.Vector) {
	const temperature, negligible = 0.07, 0.001
	weights := encoder.Vector(own.table.Dots(v))
	m := meaning{plain: v, centred: own.centre(v), familiar: float64(slices.Max(weights))}
	across := other.table.Dots(v)
	m.usual = v.Dot(other.mean)
	m.spread = math.Sqrt(max(1e-6, encoder.Vector(across).Dot(across)/float64(len(across))-m.usual*m.usual))
	var total float32
	for i, similarity := range weights {
		weights[i] = float32(math.Exp(float64(similarity) / temperature))
		total += weights[i]
	}
	m.partner = make(encoder.Vector, encoder.Width)
	for i := range weights {
		if weights[i] /= total; weights[i] > negligible {
			m.partner.Add(own.partners[i], float64(weights[i]))
			m.partner.Add(other.mean, -float64(weights[i]))
		}
	}
	m.joint = combine(m.centred, m.partner.Normalize(), 1)
	return m, weights
}

// combine returns the direction of a plus a multiple of b.
func combine(a, b encoder.Vector, times float64) encoder.Vector {
	sum := slices.Clone(a)
	sum.Add(b, times)
	return sum.Normalize()
}

// linked is the log of how often tasks like this one need services like that one.
func linked(task, purchase *meaning) float64 {
	return math.Log(task.services.Dot(purchase.services) + 1e-7)
}

func (k *knowledge) goodsOdds(v encoder.Vector) float64 { return k.goods.Dot(v) + k.goodsBias }
