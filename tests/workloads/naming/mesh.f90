! Derived types behind allocatable arrays, in a module.
module model
  implicit none
  type particle
    real(8) :: position(3), mass
  end type
  type mesh
    real(8), allocatable :: density(:, :)
    type(particle), allocatable :: particles(:)
  end type
contains
  function weigh(m, i) result(total)
    type(mesh), intent(in) :: m
    integer, intent(in) :: i
    real(8) :: total
    total = m%particles(i)%mass * m%density(i, i)
  end function
end module
