branchName: shop
phases:
  - name: First
    tasks:
      cart:
        title: "Add a cart"
        size: 2-3 days
        priority: P1
        verify:
          - make test
        subtasks:
          - {id: 1, title: Total, done: false}
      pay:
        description: >
          Take payments
          by card
        depends_on:
          - cart.1
        status: todo
  - tasks:
      - title: Ship
        depends_on: [pay]
        completed: false
