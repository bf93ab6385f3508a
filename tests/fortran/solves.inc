! The tests for arrays of ENTRY_TYPE, of kind PRECISION_KIND, which C calls DTYPE. UNIT is 1 or i.
! V has rows (1, i, i^2). For b = (1, 2, 5, 10, 18), x = (38, -13, 40) / 35 and RSS = 4 / 35.
block
  real(c_double), parameter :: tolerance = 200*epsilon(real(1, PRECISION_KIND))
  ENTRY_TYPE, target :: v(5, 3), b(5), x(3), expected(3), padded(12, 7), many(5, 2), xs(3, 2)
  ENTRY_TYPE, target :: stack(5, 3, 4), rights(5, 4), answers(3, 4), cube(5, 2, 4), cubes(3, 2, 4)
  ENTRY_TYPE, allocatable :: tall(:, :), noisy(:)
  real(PRECISION_KIND) :: errors(3), weights(5), masks(5, 4)
  integer(c_int32_t) :: statuses(4), ranks(4)
  type(skf_accumulator) :: first, second
  type(skf_accumulator_info) :: info
  type(skf_lstsq_report) :: report
  type(skf_matrix) :: view
  real(c_double) :: best
  integer :: i, j

  v = reshape([((i**j, i=0, 4), j=0, 2)], [5, 3])
  b = UNIT*[1, 2, 5, 10, 18]
  expected = UNIT*[38, -13, 40]/real(35, PRECISION_KIND)

  call solved('a vector', skf_lstsq(ctx, v, b, x, report=report, standard_errors=errors))
  call expect('its x', all(abs(x - expected) < tolerance))
  call expect('its report', report%rank == 3 .and. report%residual_df == 2 .and. &
              abs(report%residual_norm**2 - 4/35d0) < tolerance)
  call expect('its errors', all(abs(errors**2 - [62, 87, 5]/1225d0) < tolerance))

  many = reshape([b, 2*b], [5, 2])
  call solved('two targets', skf_lstsq(ctx, v, many, xs))
  call expect('their x', all(abs(xs(:, 2) - 2*expected) < 2*tolerance))
  x = 0
  call solved('an intercept', skf_lstsq(ctx, v(:, 2:), b, x, skf_lstsq_options(intercept=1)))
  call expect('its x', all(abs(x - expected) < tolerance))
  weights = [1, 1, 1, 1, 0]
  call solved('weights', skf_lstsq(ctx, v, b, x, weights=weights))
  call expect('their x', all(abs(x - UNIT*[1, 0, 1]) < tolerance))

  padded = -7
  padded(2:6, 2:6:2) = v
  padded(12, 1:5) = b
  view = skf_view(padded(2:6, 2:6:2))
  call expect('a section in place', view%ld == 24 .and. c_associated(view%data, c_loc(padded(2, 2))))
  call solved('sections', skf_lstsq(ctx, padded(2:6, 2:6:2), padded(12, 1:5), padded(11, 1:3)))
  call expect('their x', all(abs(padded(11, 1:3) - expected) < tolerance))
  x = 0
  call solved('views', skf_lstsq(ctx, view, skf_view(padded(12, 1:5)), skf_view(x)))
  call expect('their x', all(abs(x - expected) < tolerance))
  x = 0
  call solved('reversed rows', skf_lstsq(ctx, v(5:1:-1, :), b(5:1:-1), x))
  call expect('their x', all(abs(x - expected) < tolerance))
  padded(1:3, 1:5) = transpose(v)
  x = 0
  call solved('a transpose', skf_lstsq(ctx, transpose(padded(1:3, 1:5)), b, x))
  call expect('its x', all(abs(x - expected) < tolerance))
  call refusal(skf_lstsq(ctx, skf_view(v(5:1:-1, :)), skf_view(b), skf_view(x)), 'A')
  call refusal(skf_lstsq(ctx, v, b(:4), x), 'B')

  stack = spread(v, 3, 4)
  stack(:, 3, 2) = 0
  rights = spread(b, 2, 4)*spread([1, 2, 3, 4], 1, 5)
  call solved('a batch', skf_lstsq_batched(ctx, stack, rights, answers, statuses=statuses, ranks=ranks))
  call expect('its x', all(abs(answers(:, 4) - 4*expected) < 4*tolerance))
  call expect('its members', all(ranks == [3, 2, 3, 3]) .and. all(statuses == [0, 1, 0, 0]))
  masks = 1
  masks(5, 3) = 0
  call solved('a shared design', skf_lstsq_batched(ctx, v, rights, answers, weights=masks))
  call expect('its x', all(abs(answers(:, 3) - UNIT*[3, 0, 3]) < 4*tolerance))
  cube = spread(many, 3, 4)
  call solved('targets in a batch', skf_lstsq_batched(ctx, stack(:, :, 1:4:2), cube(:, :, 1:2), &
                                                      cubes(:, :, 2:4:2)))
  call expect('their x', all(abs(cubes(:, 2, 4) - 2*expected) < 2*tolerance))
  call refusal(skf_lstsq_batched(ctx, stack(:, :, :3), rights, answers), 'of A and B')
  call refusal(skf_lstsq_batched(ctx, stack, rights, answers, ranks=ranks(:2)), 'of ranks and B')
  call refusal(skf_lstsq_batched(ctx, stack, b, answers), 'B must be')

  call solved('create', skf_accumulator_create(ctx, first, 3, 1, DTYPE))
  call solved('create', skf_accumulator_create(ctx, second, 3, 1, DTYPE))
  call solved('add', skf_accumulator_add(ctx, first, v(:2, :), b(:2)))
  call solved('add nothing', skf_accumulator_add(ctx, first, v(:0, :), b(:0)))
  call solved('add', skf_accumulator_add(ctx, second, v(3:, :), b(3:), weights(:3)))
  call solved('save', skf_accumulator_save(ctx, second, 'rows.skf   '))
  call skf_accumulator_destroy(second)
  call solved('load', skf_accumulator_load(ctx, second, 'rows.skf'))
  call solved('merge', skf_accumulator_merge(ctx, first, second))
  call solved('describe', skf_accumulator_describe(ctx, first, info))
  x = 0
  call solved('a stream', skf_accumulator_solve(ctx, first, x, standard_errors=errors))
  call expect('its x', info%rows == 5 .and. all(abs(x - expected) < tolerance))
  call expect('its errors', all(abs(errors**2 - [62, 87, 5]/1225d0) < tolerance))
  call skf_accumulator_destroy(first)
  call skf_accumulator_destroy(second)

  allocate (tall(size_of_tall, 3), noisy(size_of_tall))
  tall(:, :) = reshape([((cos(real(i*j, PRECISION_KIND)), i=1, size_of_tall), j=0, 2)], [size_of_tall, 3])
  noisy(:) = matmul(tall, expected) + [(sin(real(i, PRECISION_KIND)**1.5), i=1, size_of_tall)]
  call solved('the best', skf_lstsq(ctx, tall, noisy, x, report=report))
  best = report%residual_norm
  do i = SKF_METHOD_SKETCH, SKF_METHOD_SAMPLE
    call solved('a draw', skf_lstsq(ctx, tall, noisy, x, skf_lstsq_options(method=i, count=400), report))
    call expect('its residual', report%method == i .and. report%count == 400 .and. &
                report%residual_norm > best .and. report%residual_norm**2 < 1.1*best**2)
  end do
end block
#undef ENTRY_TYPE
#undef DTYPE
#undef UNIT
