package main

// keys has a line for each table: its name, its primary key, and its other indexes. The key is FULL for a table that
// has none, and - where the schema declares it.
var keys = map[string]string{
	"clickbench": "hits FULL",
	"rtabench": `
orders - customer_id
order_events FULL order_id event_type`,
	"tpch": `
region r_regionkey
nation n_nationkey n_regionkey
part p_partkey
supplier s_suppkey s_nationkey
partsupp ps_partkey,ps_suppkey ps_suppkey
customer c_custkey c_nationkey
orders o_orderkey o_custkey o_orderdate
lineitem l_orderkey,l_linenumber l_partkey,l_suppkey l_suppkey l_shipdate`,
	"tpcds": `
call_center cc_call_center_sk
catalog_page cp_catalog_page_sk
catalog_returns cr_item_sk,cr_order_number cr_returned_date_sk cr_order_number
catalog_sales cs_item_sk,cs_order_number cs_sold_date_sk cs_bill_customer_sk cs_ship_customer_sk cs_order_number
customer c_customer_sk c_current_addr_sk
customer_address ca_address_sk
customer_demographics cd_demo_sk
date_dim d_date_sk d_year d_date
household_demographics hd_demo_sk
income_band ib_income_band_sk
inventory inv_date_sk,inv_item_sk,inv_warehouse_sk inv_item_sk
item i_item_sk i_category i_manufact
promotion p_promo_sk
reason r_reason_sk
ship_mode sm_ship_mode_sk
store s_store_sk
store_returns sr_item_sk,sr_ticket_number sr_returned_date_sk sr_customer_sk
store_sales ss_item_sk,ss_ticket_number ss_sold_date_sk ss_customer_sk
time_dim t_time_sk
warehouse w_warehouse_sk
web_page wp_web_page_sk
web_returns wr_item_sk,wr_order_number wr_returned_date_sk wr_order_number
web_sales ws_item_sk,ws_order_number ws_sold_date_sk ws_bill_customer_sk ws_order_number
web_site web_site_sk`,
}
