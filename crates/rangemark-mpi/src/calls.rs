//! The table of calls. A line gives:
//!
//! - the name without `MPI_`, and the C parameters. Those in brackets are not in Fortran, and one
//!   after a semicolon is the hidden length of a Fortran string;
//! - `+ large` to wrap the large-count form too, and `+ cptr` for Fortran's `TYPE(C_PTR)` form;
//! - after `=>`, a rule of `bytes.rs` that gives the payload, or `init`, `finalize`, `poll` or
//!   `unseen`;
//! - after a comma, what it does with point-to-point messages: an `Action` of `traffic/places.rs`.
//!
//! Programs such as mpi4py take an exported name as proof that their MPI has the call. So nothing
//! here is newer than MPI 3.0, except the large-count forms that `narrow.rs` can stand in for.
#![allow(unsafe_code)]

calls! {
    // Start and end.
    Init([argc, argv]) => init();
    Init_thread([argc, argv] required, provided) => init();
    Finalize() => finalize();
    Abort(comm, errorcode);

    // Point to point.
    Send(buf, count, datatype, dest, tag, comm) + large => message(count, datatype, dest), Move;
    Bsend(buf, count, datatype, dest, tag, comm) + large => message(count, datatype, dest), Move;
    Ssend(buf, count, datatype, dest, tag, comm) + large => message(count, datatype, dest), Move;
    Rsend(buf, count, datatype, dest, tag, comm) + large => message(count, datatype, dest), Move;
    Isend(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Move;
    Ibsend(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Move;
    Issend(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Move;
    Irsend(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Move;
    Send_init(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Prepare;
    Bsend_init(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Prepare;
    Ssend_init(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Prepare;
    Rsend_init(buf, count, datatype, dest, tag, comm, request) + large => message(count, datatype, dest), Prepare;
    Recv(buf, count, datatype, source, tag, comm, status) + large => message(count, datatype, source), Move;
    Irecv(buf, count, datatype, source, tag, comm, request) + large => message(count, datatype, source), Post;
    Recv_init(buf, count, datatype, source, tag, comm, request) + large => message(count, datatype, source), Prepare;
    Mrecv(buf, count, datatype, message, status) + large => buffer(count, datatype), Move;
    Imrecv(buf, count, datatype, message, request) + large => buffer(count, datatype), Post;
    Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm, status) + large => exchange(sendcount, sendtype, dest, recvcount, recvtype, source), Move;
    Sendrecv_replace(buf, count, datatype, dest, sendtag, source, recvtag, comm, status) + large => exchange(count, datatype, dest, count, datatype, source), Move;
    Probe(source, tag, comm, status), Look;
    Mprobe(source, tag, comm, message, status), Match;
    Iprobe(source, tag, comm, flag, status) => poll(flag);
    Improbe(source, tag, comm, flag, message, status) => poll(flag), Match;

    // Requests.
    Start(request), Start;
    Startall(count, array_of_requests), Start;
    Cancel(request), Cancel;
    Request_free(request) => unseen(), Free;
    Wait(request, status), Complete;
    Waitany(count, array_of_requests, indx, status), Complete;
    Waitall(count, array_of_requests, array_of_statuses), Complete;
    Waitsome(incount, array_of_requests, outcount, array_of_indices, array_of_statuses), Complete;
    Test(request, flag, status) => poll(flag), Complete;
    Testany(count, array_of_requests, indx, flag, status) => poll(flag), Complete;
    Testall(count, array_of_requests, flag, array_of_statuses) => poll(flag), Complete;
    Testsome(incount, array_of_requests, outcount, array_of_indices, array_of_statuses) => poll(outcount), Complete;
    Request_get_status(request, flag, status) => poll(flag);

    // Collectives.
    Barrier(comm) => barrier(comm);
    Ibarrier(comm, request);
    Bcast(buffer, count, datatype, root, comm) + large => message(count, datatype, root);
    Ibcast(buffer, count, datatype, root, comm, request) + large => message(count, datatype, root);
    Reduce(sendbuf, recvbuf, count, datatype, op, root, comm) + large => message(count, datatype, root);
    Ireduce(sendbuf, recvbuf, count, datatype, op, root, comm, request) + large => message(count, datatype, root);
    Allreduce(sendbuf, recvbuf, count, datatype, op, comm) + large => buffer(count, datatype);
    Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request) + large => buffer(count, datatype);
    Scan(sendbuf, recvbuf, count, datatype, op, comm) + large => buffer(count, datatype);
    Iscan(sendbuf, recvbuf, count, datatype, op, comm, request) + large => buffer(count, datatype);
    Exscan(sendbuf, recvbuf, count, datatype, op, comm) + large => buffer(count, datatype);
    Iexscan(sendbuf, recvbuf, count, datatype, op, comm, request) + large => buffer(count, datatype);
    Reduce_scatter_block(sendbuf, recvbuf, recvcount, datatype, op, comm) + large => buffer(recvcount, datatype);
    Ireduce_scatter_block(sendbuf, recvbuf, recvcount, datatype, op, comm, request) + large => buffer(recvcount, datatype);
    Reduce_scatter(sendbuf, recvbuf, recvcounts, datatype, op, comm) + large => own_block(recvcounts, datatype, comm);
    Ireduce_scatter(sendbuf, recvbuf, recvcounts, datatype, op, comm, request) => own_block(recvcounts, datatype, comm);
    Gather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm) + large => rooted(sendcount, sendtype, recvcount, recvtype, root, comm);
    Igather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm, request) + large => rooted(sendcount, sendtype, recvcount, recvtype, root, comm);
    Gatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, root, comm) + large => rooted_v(sendcount, sendtype, recvcounts, recvtype, root, comm);
    Igatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, root, comm, request) => rooted_v(sendcount, sendtype, recvcounts, recvtype, root, comm);
    Scatter(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm) + large => rooted(recvcount, recvtype, sendcount, sendtype, root, comm);
    Iscatter(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm, request) + large => rooted(recvcount, recvtype, sendcount, sendtype, root, comm);
    Scatterv(sendbuf, sendcounts, displs, sendtype, recvbuf, recvcount, recvtype, root, comm) + large => rooted_v(recvcount, recvtype, sendcounts, sendtype, root, comm);
    Iscatterv(sendbuf, sendcounts, displs, sendtype, recvbuf, recvcount, recvtype, root, comm, request) => rooted_v(recvcount, recvtype, sendcounts, sendtype, root, comm);
    Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm) + large => gathered(sendcount, sendtype, recvcount, recvtype, comm);
    Iallgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request) + large => gathered(sendcount, sendtype, recvcount, recvtype, comm);
    Allgatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm) + large => gathered_v(sendcount, sendtype, recvcounts, recvtype, comm);
    Iallgatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm, request) => gathered_v(sendcount, sendtype, recvcounts, recvtype, comm);
    Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm) + large => each(recvcount, recvtype, comm);
    Ialltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request) + large => each(recvcount, recvtype, comm);
    Alltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype, comm) + large => each_v(recvcounts, recvtype, comm);
    Ialltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype, comm, request) => each_v(recvcounts, recvtype, comm);
    Alltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm) + large => each_w(recvcounts, recvtypes, comm);
    Ialltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm, request) => each_w(recvcounts, recvtypes, comm);

    // Neighbour collectives.
    Neighbor_allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm) + large => buffer(sendcount, sendtype);
    Ineighbor_allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request) + large => buffer(sendcount, sendtype);
    Neighbor_allgatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm) + large => buffer(sendcount, sendtype);
    Ineighbor_allgatherv(sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm, request) => buffer(sendcount, sendtype);
    Neighbor_alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm) + large => each(recvcount, recvtype, comm);
    Ineighbor_alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request) + large => each(recvcount, recvtype, comm);
    Neighbor_alltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype, comm) + large => each_v(recvcounts, recvtype, comm);
    Ineighbor_alltoallv(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype, comm, request) => each_v(recvcounts, recvtype, comm);
    Neighbor_alltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm) + large => each_w(recvcounts, recvtypes, comm);
    Ineighbor_alltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm, request) => each_w(recvcounts, recvtypes, comm);

    // Communicators.
    Comm_dup(comm, newcomm);
    Comm_dup_with_info(comm, info, newcomm);
    Comm_idup(comm, newcomm, request);
    Comm_create(comm, group, newcomm);
    Comm_create_group(comm, group, tag, newcomm);
    Comm_split(comm, color, key, newcomm);
    Comm_split_type(comm, split_type, key, info, newcomm);
    Comm_free(comm);
    Comm_disconnect(comm);
    Intercomm_create(local_comm, local_leader, peer_comm, remote_leader, tag, newintercomm);
    Intercomm_merge(intercomm, high, newintracomm);
    Cart_create(comm_old, ndims, dims, periods, reorder, comm_cart);
    Cart_sub(comm, remain_dims, newcomm);
    Graph_create(comm_old, nnodes, indx, edges, reorder, comm_graph);
    Dist_graph_create(comm_old, n, sources, degrees, destinations, weights, info, reorder, comm_dist_graph);
    Dist_graph_create_adjacent(comm_old, indegree, sources, sourceweights, outdegree, destinations, destweights, info, reorder, comm_dist_graph);

    // One-sided.
    Win_create(base, size, disp_unit, info, comm, win) + large;
    Win_create_dynamic(info, comm, win);
    Win_allocate(size, disp_unit, info, comm, baseptr, win) + large + cptr;
    Win_allocate_shared(size, disp_unit, info, comm, baseptr, win) + large + cptr;
    Win_free(win);
    Put(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, win) + large => message(origin_count, origin_datatype, target_rank);
    Rput(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, win, request) + large => message(origin_count, origin_datatype, target_rank);
    Get(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, win) + large => message(origin_count, origin_datatype, target_rank);
    Rget(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, win, request) + large => message(origin_count, origin_datatype, target_rank);
    Accumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, op, win) + large => message(origin_count, origin_datatype, target_rank);
    Raccumulate(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, target_datatype, op, win, request) + large => message(origin_count, origin_datatype, target_rank);
    Get_accumulate(origin_addr, origin_count, origin_datatype, result_addr, result_count, result_datatype, target_rank, target_disp, target_count, target_datatype, op, win) + large => message(result_count, result_datatype, target_rank);
    Rget_accumulate(origin_addr, origin_count, origin_datatype, result_addr, result_count, result_datatype, target_rank, target_disp, target_count, target_datatype, op, win, request) + large => message(result_count, result_datatype, target_rank);
    Fetch_and_op(origin_addr, result_addr, datatype, target_rank, target_disp, op, win) => element(datatype, target_rank);
    Compare_and_swap(origin_addr, compare_addr, result_addr, datatype, target_rank, target_disp, win) => element(datatype, target_rank);
    Win_fence(assert, win);
    Win_post(group, assert, win);
    Win_start(group, assert, win);
    Win_complete(win);
    Win_wait(win);
    Win_test(win, flag) => poll(flag);
    Win_lock(lock_type, rank, assert, win);
    Win_lock_all(assert, win);
    Win_unlock(rank, win);
    Win_unlock_all(win);
    Win_flush(rank, win);
    Win_flush_all(win);
    Win_flush_local(rank, win);
    Win_flush_local_all(win);

    // Files.
    File_open(comm, filename, amode, info, fh; filename_length);
    File_close(fh);
    File_delete(filename, info; filename_length);
    File_set_size(fh, size);
    File_preallocate(fh, size);
    File_set_view(fh, disp, etype, filetype, datarep, info; datarep_length);
    File_sync(fh);
    File_read(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_read_at(fh, offset, buf, count, datatype, status) + large => buffer(count, datatype);
    File_read_all(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_read_at_all(fh, offset, buf, count, datatype, status) + large => buffer(count, datatype);
    File_read_shared(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_read_ordered(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_iread(fh, buf, count, datatype, request) + large => buffer(count, datatype);
    File_iread_at(fh, offset, buf, count, datatype, request) + large => buffer(count, datatype);
    File_iread_shared(fh, buf, count, datatype, request) + large => buffer(count, datatype);
    File_read_all_begin(fh, buf, count, datatype) + large => buffer(count, datatype);
    File_read_at_all_begin(fh, offset, buf, count, datatype) + large => buffer(count, datatype);
    File_read_ordered_begin(fh, buf, count, datatype) + large => buffer(count, datatype);
    File_read_all_end(fh, buf, status);
    File_read_at_all_end(fh, buf, status);
    File_read_ordered_end(fh, buf, status);
    File_write(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_write_at(fh, offset, buf, count, datatype, status) + large => buffer(count, datatype);
    File_write_all(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_write_at_all(fh, offset, buf, count, datatype, status) + large => buffer(count, datatype);
    File_write_shared(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_write_ordered(fh, buf, count, datatype, status) + large => buffer(count, datatype);
    File_iwrite(fh, buf, count, datatype, request) + large => buffer(count, datatype);
    File_iwrite_at(fh, offset, buf, count, datatype, request) + large => buffer(count, datatype);
    File_iwrite_shared(fh, buf, count, datatype, request) + large => buffer(count, datatype);
    File_write_all_begin(fh, buf, count, datatype) + large => buffer(count, datatype);
    File_write_at_all_begin(fh, offset, buf, count, datatype) + large => buffer(count, datatype);
    File_write_ordered_begin(fh, buf, count, datatype) + large => buffer(count, datatype);
    File_write_all_end(fh, buf, status);
    File_write_at_all_end(fh, buf, status);
    File_write_ordered_end(fh, buf, status);
}
