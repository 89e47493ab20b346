"""What is asked at θ: the costs, the right answers, what is pinned, and the regions of Λ(θ)."""
